/** Controls that each show and set one parameter of the address. A change returns to the first page. */
import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Query } from '../links.js';
import { amended, go } from './address.js';
import { visible } from './format.js';
import { Step } from './parts.js';

const FIRST_PAGE = { page: null, before: null, after: null };

interface Props {
  name: string;
  label: string;
  query: URLSearchParams;
  /** Parameters that a change makes meaningless. */
  clears?: string[];
}

function linkWith({ name, clears = [] }: Props, value: string): string {
  const cleared: Query = Object.fromEntries(clears.map((key) => [key, null]));
  return amended({ ...FIRST_PAGE, ...cleared, [name]: value === '' ? null : value });
}

/** An option is a value, or a value and its wording. The empty value leaves the parameter out. */
export function Choice(props: Props & { options: (string | [string, string])[] }): VNode {
  const current = props.query.get(props.name) ?? '';
  const options = props.options.map((option) => (typeof option === 'string' ? [option, option] : option));
  if (!options.some(([value]) => value === current)) options.push([current, current]);
  return (
    <label class="control">
      <span>{props.label}</span>
      <select
        aria-label={props.label}
        value={current}
        onChange={({ currentTarget }) => go(linkWith(props, currentTarget.value))}
      >
        {options.map(([value, wording]) => (
          <option key={value} value={value}>
            {visible(wording)}
          </option>
        ))}
      </select>
    </label>
  );
}

/** `off` is the value that an untick sets, where that differs from no choice at all. */
export function Toggle(props: Props & { off?: '0' }): VNode {
  const isOn = props.query.get(props.name) === '1';
  return (
    <label class="control">
      <input
        type="checkbox"
        checked={isOn}
        onChange={() => go(linkWith(props, isOn ? (props.off ?? '') : '1'))}
      />
      <span>{props.label}</span>
    </label>
  );
}

/** It takes effect on Enter, or on leaving it. */
export function Field(props: Props & { placeholder: string }): VNode {
  const input = useText(props);
  return (
    <label class="control">
      <span>{props.label}</span>
      <input
        ref={input}
        type="text"
        placeholder={props.placeholder}
        onChange={({ currentTarget }) => go(linkWith(props, currentTarget.value.trim()))}
      />
    </label>
  );
}

/** It takes effect with each letter. */
export function Filter(props: Props): VNode {
  const input = useText(props);
  const { label } = props;
  return (
    <input
      ref={input}
      class="filter"
      type="text"
      placeholder={label}
      aria-label={label}
      onInput={({ currentTarget }) => go(linkWith(props, currentTarget.value), { replace: true })}
    />
  );
}

/** The text follows the address only when that changes, so that polling never undoes what is being typed. */
function useText(
  { query, name }: Pick<Props, 'query' | 'name'>,
  otherwise = '',
): { current: HTMLInputElement | null } {
  const input = useRef<HTMLInputElement>(null);
  const text = query.get(name) ?? otherwise;
  useLayoutEffect(() => {
    if (input.current) input.current.value = text;
  }, [text]);
  return input;
}

/** Only one pager of a page may have the keys, or a press would turn two pages. */
export function Pager({
  query,
  pages,
  hasKeys = false,
}: {
  query: URLSearchParams;
  pages: number;
  hasKeys?: boolean;
}): VNode {
  const page = Number(query.get('page') ?? 1);
  const input = useText({ query, name: 'page' }, '1');
  const jump = (event: Event): void => {
    event.preventDefault();
    input.current?.blur();
    go(amended({ page: input.current?.valueAsNumber }));
  };
  return (
    <nav class="pager" aria-label="Pages">
      <Step to={page > 1 ? amended({ page: page - 1 }) : null} shortcut={hasKeys ? 'p' : undefined}>
        Previous
      </Step>
      <form class="control" onSubmit={jump}>
        Page <input ref={input} type="number" min={1} max={pages} required aria-label="Page" /> of {pages}
      </form>
      <Step to={page < pages ? amended({ page: page + 1 }) : null} shortcut={hasKeys ? 'n' : undefined}>
        Next
      </Step>
    </nav>
  );
}
