/** The data behind the pages. A malformed request gets 400, and one for something that is not there 404. */
import { Hono, type Context } from 'hono';
import { runNamed, type Run } from '../db/runs.js';
import { ownPageOnly } from './guards.js';
import {
  answersParameters,
  checked,
  comparisonParameters,
  indexParameters,
  overlayParameters,
  phaseParameters,
  problemParameters,
  problemsParameters,
  roundParameters,
  searchParameters,
} from './parameters.js';
import { readAnswers } from './reads/answers.js';
import { readCollapses } from './reads/collapses.js';
import { readCurves } from './reads/curves.js';
import { readExplanation } from './reads/explanation.js';
import { readForecast } from './reads/forecast.js';
import { readImage } from './reads/image.js';
import { readProblem } from './reads/problem.js';
import { problemsReader } from './reads/problems.js';
import { readRound, readRoundIndex } from './reads/round.js';
import { readRun, readRuns } from './reads/runs.js';
import { countHits, readHits, type Search } from './reads/search.js';
import { readComparison, readSweep } from './reads/sweep.js';
import { readTimeline } from './reads/timeline.js';
import type { Source } from './source.js';

export function createApi(source: Source) {
  const { db } = source;
  const runOf = (context: Context): Run => runNamed(db, context.req.param('run') ?? '');
  const given = ({ req }: Context): object => ({ ...req.query(), ...req.param() });
  const searchOf = ({ req }: Context): Search & { before?: number; after?: number } => {
    const { run, ...search } = checked(searchParameters, req.query());
    return { ...search, run: run ? runNamed(db, run) : undefined, signal: req.raw.signal };
  };
  const readProblems = problemsReader(db);

  // One chain, so that its type holds every route's reply.
  return new Hono()
    .use(ownPageOnly)
    .get('/runs', (context) => context.json(readRuns(source)))
    .get('/runs/:run', (context) => context.json(readRun(source, runOf(context))))
    .get('/runs/:run/forecast', (context) => context.json(readForecast(db, runOf(context))))
    .get('/runs/:run/rounds/:round', (context) =>
      context.json(readRound(source, runOf(context), checked(roundParameters, given(context)))),
    )
    .get('/runs/:run/rounds/:round/index', (context) =>
      context.json(readRoundIndex(db, runOf(context), checked(indexParameters, given(context)))),
    )
    .get('/runs/:run/rounds/:round/timeline', (context) =>
      context.json(readTimeline(source, runOf(context), checked(phaseParameters, given(context)))),
    )
    .get('/runs/:run/answers', async (context) =>
      context.json(await readAnswers(db, runOf(context), checked(answersParameters, given(context)))),
    )
    .get('/runs/:run/problems', async (context) =>
      context.json(await readProblems(runOf(context), checked(problemsParameters, given(context)))),
    )
    .get('/runs/:run/problem', (context) =>
      context.json(readProblem(db, runOf(context), checked(problemParameters, given(context)))),
    )
    .get('/runs/:run/images/:id{[0-9a-f]{64}}', async (context) => {
      const { bytes, type } = await readImage(source, runOf(context), context.req.param('id'));
      return context.body(bytes, 200, { 'Content-Type': type, 'Cache-Control': 'private, max-age=86400' });
    })
    .get('/rollouts/:id{[0-9]+}/explanation', (context) =>
      context.json(readExplanation(db, Number(context.req.param('id')))),
    )
    .get('/sweeps/:sweep', (context) => context.json(readSweep(source, context.req.param('sweep'))))
    .get('/sweeps/:sweep/comparison', (context) => {
      const choice = checked(comparisonParameters, {
        ...given(context),
        metric: context.req.queries('metric'),
      });
      // One snapshot, since the runs may be training.
      return context.json(
        db.$client.transaction(() => readComparison(db, context.req.param('sweep'), choice))(),
      );
    })
    .get('/curves', async (context) => {
      const { run, metric } = checked(overlayParameters, context.req.queries());
      const runs = run.map((name) => runNamed(db, name));
      return context.json(await readCurves(db, runs, metric));
    })
    .get('/collapses', async (context) => {
      const runs = checked(overlayParameters, context.req.queries()).run.map((name) => runNamed(db, name));
      return context.json((await Promise.all(runs.map((run) => readCollapses(source, run)))).flat());
    })
    .get('/search', async (context) => {
      const search = searchOf(context);
      return context.json(await readHits(db, search, search));
    })
    .get('/search/count', async (context) => context.json(await countHits(db, searchOf(context))));
}
