/** Rollouts that hold all of the words, or the exact text, newest first. */
import type { VNode } from 'preact';
import { roundLink, runLink, withQuery } from '../../links.js';
import { amended, picked } from '../address.js';
import { Choice, Field, Toggle } from '../controls.js';
import { counted, figure, visible } from '../format.js';
import { Heading, Link, Loaded, Step } from '../parts.js';
import { useReply, type ReplyOf } from '../reply.js';
import { Marks } from '../rollouts/text.js';
import { Answer } from '../rollouts/votes.js';

type Hit = ReplyOf<'/search'>['hits'][number];
type SearchReply = ReplyOf<'/search'>;

const CONDITIONS = ['q', 'exact', 'run', 'policy', 'round', 'reward', 'correct'];
const CORRECTNESS: [string, string][] = [
  ['', 'any'],
  ['1', 'right'],
  ['0', 'wrong'],
];

export function SearchPage({ query }: { query: URLSearchParams }): VNode {
  const reply = useReply<'/search'>(location.pathname + location.search);
  const run = query.get('run');
  const isExact = query.get('exact') === '1';
  return (
    <>
      <Heading
        title={`Search: ${query.get('q') ?? ''}`}
        within={run ? { title: run, link: runLink(run) } : undefined}
      >
        {run && <Step to={amended({ run: null, before: null, after: null })}>Search all runs</Step>}
      </Heading>
      <div class="controls">
        <Toggle name="exact" label="Exact text" query={query} off="0" clears={['guessed']} />
        <Field name="policy" label="Policy" placeholder="any" query={query} />
        <Field name="round" label="Round" placeholder="5, or 2..9" query={query} />
        <Field name="reward" label="Reward" placeholder="1, or >0" query={query} />
        <Choice name="correct" label="By gold" options={CORRECTNESS} query={query} />
      </div>
      <Loaded reply={reply}>
        {(page) => (
          <>
            <p class="muted">
              <Count page={page} isStale={reply.stale} query={query} />{' '}
              {isExact
                ? 'Case, signs and spaces count, but not the quotes around a "phrase".'
                : 'Whole words and "quoted phrases" are found; case and signs are ignored.'}
            </p>
            {page.hits.length > 0 && (
              <div class="card hits">
                {page.hits.map((hit) => (
                  <Found key={hit.id} hit={hit} isExact={isExact} />
                ))}
              </div>
            )}
            {(page.before ?? page.after) !== null && <Steps {...page} />}
          </>
        )}
      </Loaded>
    </>
  );
}

/** Counting may take a whole scan, so it comes after the hits, and only if they are not all on this page. */
function Count({
  page,
  isStale,
  query,
}: {
  page: SearchReply;
  isStale: boolean;
  query: URLSearchParams;
}): VNode {
  const isWhole = page.before === null && page.after === null;
  const reply = useReply<'/search/count'>(
    isWhole ? null : withQuery('/search/count', picked(query, CONDITIONS)),
  );
  const count = isWhole ? page.hits.length : reply.data;
  const isKnown = count !== undefined && !reply.stale && !(isWhole && isStale);
  return (
    <strong class="count" aria-busy={!isKnown && reply.error === undefined}>
      {isKnown ? `${counted(count, 'rollout matches', 'rollouts match')}.` : (reply.error ?? 'Counting…')}
    </strong>
  );
}

function Steps({ before, after }: SearchReply): VNode {
  return (
    <nav class="pager" aria-label="Pages">
      <Step to={after === null ? null : amended({ before: null, after })} shortcut="p">
        Newer
      </Step>
      <Step to={before === null ? null : amended({ before, after: null })} shortcut="n">
        Older
      </Step>
    </nav>
  );
}

function Found({ hit, isExact }: { hit: Hit; isExact: boolean }): VNode {
  const { id, run, round, split, policy, problem, reward, excerpt } = hit;
  const mark = [...new Set(excerpt.filter((_, index) => index % 2))];
  return (
    <Link to={roundLink(run, round, { split, problem, rollout: id, mark, exact: isExact ? 1 : undefined })}>
      <span class="muted">
        <strong>{run}</strong> · round {round} · {split} · {policy} · {visible(problem)}
        {reward !== null && ` · reward ${figure(reward)}`}
      </span>
      <Answer answer={hit.answer} correct={hit.correct} />
      <span class="text">
        <Marks pieces={excerpt} />
      </span>
    </Link>
  );
}
