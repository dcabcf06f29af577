/** How often `locked-in-errors`, and two warnings that would need no gold, fire on the runs of three other studies. */
import type { Collapse } from '../../analysis/collapse/index.js';
import type { Comparison } from '../../analysis/compare/index.js';
import { table } from '../../cli/output/format.js';
import { cohortJson } from './commands.js';

/** With whether the theory says that the arm locks errors in. */
const ARMS: [study: string, arm: string, locksIn: boolean][] = [
  ['overlap', 'own-vote', true],
  ['overlap', 'shared-3', true],
  ['overlap', 'shared-2', true],
  ['overlap', 'shared-1', true],
  ['overlap', 'shared-0', false],
  ['voters', 'ring', false],
  ['voters', 'pooled', false],
  ['batch', 'sampling.problems=40', false],
];

/** Of problems that came up again, the share whose pseudo-label was another than the time before. */
const FLIPS = `
  SELECT avg(label IS NOT earlier) AS share FROM (
    SELECT label, lag(label) OVER (PARTITION BY stage, problem_id ORDER BY round) AS earlier FROM label_history WHERE run = :run
  ) WHERE earlier IS NOT NULL`;
const FEW_FLIPS = 0.2;

/** Over the last four rounds. */
const AGREEMENT = `
  SELECT avg(value) AS share FROM metric_history JOIN run_history USING (run)
  WHERE run = :run AND name LIKE 'train/peers/%/agreement' AND round > rounds_done - 4`;
const NEAR_AGREEMENT = 0.9;

export async function alarmsStudy(): Promise<void> {
  const rows: string[][] = [];
  for (const [study, arm, locksIn] of ARMS) {
    const { arms } = await cohortJson<Comparison>(study, 'compare', study);
    const alarms: (boolean | null)[][] = [];
    for (const run of arms.find((other) => other.arm === arm)?.runs ?? [])
      alarms.push(await alarmsOf(study, run));
    const counts = alarms[0].map((_, at) => {
      const judged = alarms.map((own) => own[at]).filter((alarm) => alarm !== null);
      return `${judged.filter(Boolean).length} of ${judged.length}`;
    });
    rows.push([study, arm, locksIn ? 'yes' : 'no', ...counts]);
  }
  console.log(
    table(
      ['study', 'arm', 'in theory', 'locked-in-errors', 'pseudo-labels seldom flip', 'peers agree'],
      rows,
    ),
  );
}

/** Null where a run has nothing to judge by. */
async function alarmsOf(study: string, run: string): Promise<(boolean | null)[]> {
  const { collapses } = await cohortJson<{ collapses: Collapse[] }>(study, 'analyze', run);
  const shareOf = async (sql: string): Promise<number | null> => {
    const [{ share }] = await cohortJson<{ share: number | null }[]>(study, 'query', sql, '--run', run);
    return share;
  };
  const [flips, agreement] = [await shareOf(FLIPS), await shareOf(AGREEMENT)];
  return [
    collapses.some(({ kind }) => kind === 'locked-in-errors'),
    flips === null ? null : flips < FEW_FLIPS,
    agreement === null ? null : agreement > NEAR_AGREEMENT,
  ];
}
