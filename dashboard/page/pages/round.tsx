/** One round's problems, each with its groups side by side. It follows a round that is under way. */
import type { VNode } from 'preact';
import { problemAnchor, problemLink, withQuery } from '../../links.js';
import { patternOf } from '../../typed.js';
import { amended, picked } from '../address.js';
import { Filter, Pager } from '../controls.js';
import { Link, Loaded, Step } from '../parts.js';
import { useReply, type RoundReply } from '../reply.js';
import { Groups } from '../rollouts/groups.js';
import { Statement } from '../rollouts/statement.js';
import { Contents } from '../round/contents.js';
import { RoundHeading } from '../round/heading.js';
import { Graph } from '../run/graph.js';

interface Props {
  run: string;
  round: string;
  query: URLSearchParams;
}

export function RoundPage({ run, round, query }: Props): VNode {
  const path = withQuery(location.pathname, picked(query, ['split', 'page', 'problem']));
  const reply = useReply<'/runs/:run/rounds/:round'>(path, { live: ({ live }) => live });
  return (
    <>
      <RoundHeading run={run} round={round} page="rollouts" reply={reply} />
      <Loaded reply={reply}>
        {(data) => <Problems run={run} round={round} query={query} data={data} />}
      </Loaded>
    </>
  );
}

function Problems({ run, round, query, data }: Props & { data: RoundReply }): VNode {
  const { split, pages, problems, graph } = data;
  const wanted = query.get('q') ?? '';
  const showsIndex = wanted !== '' || query.get('index') === '1';
  const marked = {
    id: Number(query.get('rollout')),
    matches: patternOf(query.getAll('mark'), query.get('exact') === '1'),
  };
  const amongAll = amended({ page: data.homePage, problem: null, rollout: null, mark: null, exact: null });
  const revision = graph.stages.map(({ shardsDone }) => shardsDone).join() + data.closed;
  return (
    <>
      <div class="controls">
        <Filter name="q" label="Find a problem in this round" query={query} />
        <Step to={amended(showsIndex ? { index: null, q: null } : { index: 1 })}>
          {showsIndex ? 'Hide index' : 'Index'}
        </Step>
        {query.has('problem') && (
          <Step to={`${amongAll}#${problemAnchor(problems[0].id)}`}>All problems</Step>
        )}
        {pages > 1 && <Pager query={query} pages={pages} hasKeys />}
      </div>
      {showsIndex && (
        <Contents run={run} round={Number(round)} split={split} wanted={wanted} revision={revision} />
      )}
      {problems.map((problem) => (
        <article class="card problem" id={problemAnchor(problem.id)} key={`${round}/${split}/${problem.id}`}>
          <Statement run={run} problem={problem}>
            <Link to={problemLink(run, { split, id: problem.id, round: Number(round) })}>
              Follow through the rounds
            </Link>
          </Statement>
          <Groups groups={problem.groups} marked={marked} />
        </article>
      ))}
      {pages > 1 && <Pager query={query} pages={pages} />}
      <section>
        <h2>Stages</h2>
        <Graph graph={graph} />
      </section>
    </>
  );
}
