import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { searchLink } from '../links.js';
import { needsExactSearch } from '../typed.js';
import { amended, askAgain, go } from './address.js';
import { useKey } from './events.js';
import { Link } from './parts.js';
import { switchTheme, useTheme } from './theme.js';

const KEYS = [
  ['/', 'Search rollouts'],
  ['u', 'Up to the run, or to all runs'],
  ['[ ]', 'Previous and next round'],
  ['p n', 'Previous and next page'],
  ['← →', 'Move along a focused chart; with Shift, by ten'],
  ['Enter', "Open the round under the chart's cursor"],
  ['t', 'Light or dark'],
  ['?', 'These keys'],
];

interface Props {
  run?: string;
  /** The parameters of the search page, when that is on show. */
  search: URLSearchParams | null;
}

export function Header({ run, search }: Props): VNode {
  const help = useRef<HTMLDialogElement>(null);
  const showHelp = (): void => help.current?.showModal();
  useKey('?', showHelp);
  useKey('t', switchTheme);
  return (
    <header>
      <Link class="brand" to="/">
        <img src="/assets/icon.svg" alt="" width="20" height="20" />
        cohort
      </Link>
      <SearchBox run={run} search={search} />
      <button onClick={switchTheme}>{useTheme() === 'dark' ? 'Light' : 'Dark'}</button>
      <button onClick={showHelp}>Keys</button>
      <dialog ref={help} aria-label="Keys">
        <dl>
          {KEYS.map(([keys, meaning]) => (
            <>
              <dt>
                {keys.split(' ').map((key) => (
                  <kbd>{key}</kbd>
                ))}
              </dt>
              <dd>{meaning}</dd>
            </>
          ))}
        </dl>
        <button onClick={() => help.current?.close()}>Close</button>
      </dialog>
    </header>
  );
}

function SearchBox({ run, search }: Props): VNode {
  const words = search?.get('q') ?? '';
  const box = useRef<HTMLInputElement>(null);
  useKey('/', () => {
    box.current?.focus();
    box.current?.select();
  });
  useLayoutEffect(() => {
    if (box.current) box.current.value = words;
  }, [words]);
  const submit = (event: Event): void => {
    event.preventDefault();
    box.current?.blur();
    const typed = box.current?.value ?? '';
    if (search && typed === words) return askAgain();
    // The box chooses the kind of search only until the reader has, and marks its own choice.
    const isChosen = search?.has('exact') && !search.has('guessed');
    const guess = needsExactSearch(typed) ? 1 : null;
    const query = isChosen ? { q: typed } : { q: typed.trim(), exact: guess, guessed: guess };
    go(search ? amended({ ...query, before: null, after: null }) : searchLink({ ...query, run }));
  };
  const label = run ? `Search the rollouts of ${run}` : 'Search all rollouts';
  return (
    <form role="search" onSubmit={submit}>
      <input ref={box} type="search" placeholder={label} aria-label={label} />
      <kbd>/</kbd>
    </form>
  );
}
