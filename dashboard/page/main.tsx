/** The page's entry: shows the view that the address names. */
import { render, type VNode } from 'preact';
import { routeOf, type Route } from '../links.js';
import { amended, useAddress } from './address.js';
import { Header } from './header.js';
import { AnswersPage } from './pages/answers.js';
import { ComparePage } from './pages/compare.js';
import { MissingPage } from './pages/missing.js';
import { ProblemPage } from './pages/problem.js';
import { ProblemsPage } from './pages/problems.js';
import { RoundPage } from './pages/round.js';
import { RunPage } from './pages/run.js';
import { RunsPage } from './pages/runs.js';
import { SearchPage } from './pages/search.js';
import { SweepPage } from './pages/sweep.js';
import { TimelinePage } from './pages/timeline.js';
import { keepScrollPositions } from './scroll.js';
import { applyTheme } from './theme.js';

function App(): VNode {
  const { pathname, searchParams: query } = useAddress();
  const route = routeOf(pathname);
  const search = route?.page === 'search' ? query : null;
  const { run, sweep } = route?.parameters ?? {};
  return (
    <>
      <Header run={search?.get('run') ?? run} search={search} />
      <main key={run ?? sweep}>{route ? pageOf(route, query) : <MissingPage path={pathname} />}</main>
    </>
  );
}

function pageOf({ page, parameters: { run, round, sweep } }: Route, query: URLSearchParams): VNode {
  switch (page) {
    case 'runs':
      return <RunsPage query={query} />;
    case 'run':
      return <RunPage run={run} query={query} />;
    case 'round':
      return <RoundPage run={run} round={round} query={query} />;
    case 'timeline':
      return <TimelinePage run={run} round={round} />;
    case 'answers':
      return <AnswersPage run={run} query={query} />;
    case 'problems':
      return <ProblemsPage run={run} query={query} />;
    case 'problem':
      return <ProblemPage run={run} query={query} />;
    case 'sweep':
      return <SweepPage sweep={sweep} query={query} />;
    case 'compare':
      return <ComparePage query={query} />;
    case 'search':
      return <SearchPage query={query} />;
  }
}

// The cookie has it by now, and a link that is shared must not.
if (new URLSearchParams(location.search).has('token'))
  history.replaceState(history.state, '', amended({ token: null }) + location.hash);
applyTheme();
render(<App />, document.body);
keepScrollPositions();
