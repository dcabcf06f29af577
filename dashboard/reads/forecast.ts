/** What a screen forecasts, and for a run that it screened, how far each policy has come. */
import { screeningOfRun, screenOf } from '../../analysis/screening.js';
import { endsOf } from '../../analysis/problems/change.js';
import type { Db } from '../../db/connection.js';
import { curvesOf } from '../../db/curves.js';
import type { Run } from '../../db/runs.js';
import { mean } from '../../methods/statistics.js';
import { TRAIN } from '../../spec/names.js';

/** Null for a run that is no finished screen, and either was not screened or learns from no votes. */
export function readForecast(db: Db, run: Run) {
  const own = screeningOfRun(db, run);
  if (own) {
    const { forecast, pairs, warnings, advice, assumptions } = own;
    const assumed = forecast.length > 0 ? [`The forecast's assumptions: ${assumptions.join(' ')}`] : [];
    const policies = forecast.map((policy) => ({ ...policy, reached: null }));
    return { screen: run.name, policies, pairs, warnings, notes: [...advice, ...assumed] };
  }
  const screened = screenOf(db, run);
  if (!screened?.forecast.some(({ voters }) => voters.length > 0)) return null;
  const policies = screened.forecast.map((forecast) => ({
    ...forecast,
    reached: reachedBy(db, run, forecast.policy),
  }));
  const warnings = screened.forecast.flatMap(({ policy, declined }) =>
    declined === null ? [] : `There is no forecast for ${policy}. ${declined}`,
  );
  return { screen: screened.screen.name, policies, pairs: [], warnings, notes: [] };
}

/** The policy's mean pass@1 in the run's latest training rounds. */
function reachedBy(db: Db, run: Run, policy: string) {
  if (run.roundsDone === 0) return null;
  const rounds = Array.from({ length: run.roundsDone }, (_, index) => index + 1);
  const late = { from: endsOf(rounds, TRAIN).late[0], to: run.roundsDone };
  const curves = curvesOf(db, run.id, { names: ['train/pass@1'], policies: [policy], ...late });
  const accuracy = mean(curves.flatMap(({ values }) => values));
  return accuracy === null ? null : { accuracy, ...late };
}
