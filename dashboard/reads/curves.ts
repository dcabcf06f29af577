/** Metrics by round, for one run or several. */
import { setImmediate } from 'node:timers/promises';
import type { Db } from '../../db/connection.js';
import { curvesOf } from '../../db/curves.js';
import { metricNames } from '../../db/metric-names.js';
import type { Run } from '../../db/runs.js';

/** The reward stands beside true accuracy, since a label-free run can raise the one while it loses the other. */
const FIRST_CHOICES = [
  /^train\/reward$/,
  /^train\/teacher-kl$/,
  /^train\/pass@1$/,
  /^eval\/[^/]+(\/cascade)?\/pass@1$/,
  /^eval\/[^/]+\/greedy$/,
  /^train\/label\/accuracy$/,
  /^train\/custom\//,
  /^train\/entropy$/,
  /^train\/takeover\/answer$/,
  /^train\/rival\/conversions$/,
  /^train\/flat-groups$/,
  /^train\/gradient-norm$/,
  /^train\/length$/,
  /^train\/answered$/,
  /^train\/vote-share$/,
  // All that an evaluation without gold has.
  /^eval\/[^/]+\/(reward|answered|takeover\/answer)$/,
];
const CHARTS_AT_FIRST = 8;

/** Without `chosen`, it charts the first choices that have values. */
export async function readCurves(db: Db, runs: Run[], chosen?: string[]) {
  const metrics = [...new Set(runs.flatMap((run) => metricNames(db, run.id)))].sort();
  const wanted = chosen ?? FIRST_CHOICES.flatMap((choice) => metrics.filter((name) => choice.test(name)));
  const charts = [];
  for (const metric of new Set(wanted)) {
    const curves = runs.flatMap((run) => curvesOfMetric(db, run, metric));
    if (chosen || curves.length > 0) charts.push({ metric, curves });
    if (!chosen && charts.length === CHARTS_AT_FIRST) break;
    // Other requests are answered between charts.
    await setImmediate();
  }
  return { metrics, charts };
}

/** In the order of the experiment's policies. A metric of the whole cohort has an empty policy. */
function curvesOfMetric(db: Db, run: Run, metric: string) {
  const policies = [...Object.keys(run.experiment.policies), ''];
  return curvesOf(db, run.id, { names: [metric], policies, from: 0, to: run.roundsDone })
    .sort((a, b) => policies.indexOf(a.policy) - policies.indexOf(b.policy))
    .map(({ policy, stage, rounds, values }) => {
      const order = [...rounds.keys()].sort((a, b) => rounds[a] - rounds[b]);
      const ordered = (numbers: number[]): number[] => order.map((at) => numbers[at]);
      return { run: run.name, policy, stage, rounds: ordered(rounds), values: ordered(values) };
    });
}
