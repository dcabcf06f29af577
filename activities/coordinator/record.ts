/** Records one shard's result in one transaction. The first write wins, and the workflow goes on with the winner. */
import { unpack } from '../../artifacts/encoding.js';
import { atomically, type Db } from '../../db/connection.js';
import { noteEvent } from '../../db/events.js';
import { insertMemory } from '../../db/memories.js';
import { trainersOf, setTrainer } from '../../db/trainers.js';
import { forgetResults, insertResult, insertSpare, recordedArtifact, type Result } from '../../db/phases.js';
import { splitMemory } from '../../methods/memory.js';
import type { OutputKind, Update } from '../../methods/outputs.js';
import { sum } from '../../methods/statistics.js';
import type { Receipt, Shard } from '../job.js';
import { openContext } from '../run-job.js';
import type { Home } from './home.js';
import { writeRows } from './rows.js';

/** `repair` writes rollouts again from their rows, and has an update done again. */
const NO_SPARE: OutputKind[] = ['rollouts', 'checkpoint'];

export async function record({ db }: Home, shard: Shard, receipt: Receipt): Promise<string> {
  const { phase, step, index } = shard;
  const { runId, round, split } = phase;
  const winner = (): string | undefined => recordedArtifact(db, phase, step.name, index);
  const recorded = winner();
  if (recorded !== undefined) return recorded;
  const { store, context } = await openContext(phase);
  const bytes = await store.scratch(phase).get(receipt.artifact);
  const { items, memory } = splitMemory(unpack(bytes));

  return atomically(db, () => {
    const earlier = winner();
    if (earlier !== undefined) return earlier;
    const { artifact, worker, attempt, seconds } = receipt;
    const origin = { step: step.name, shard: index, stage: step.stage, policy: step.policy };
    const device = receipt.devices.join(',') || null;
    const result = { runId, round, split, ...origin, artifact, worker, device, attempt, seconds };
    if (step.writes === 'checkpoint') {
      insertOptimiserSteps(db, result, items[0] as Update);
      const trainer = trainersOf(db, runId).find(({ policy }) => policy === step.policy);
      if (trainer) setTrainer(db, { ...trainer, round });
    } else insertResult(db, result);
    if (!NO_SPARE.includes(step.writes)) insertSpare(db, { runId, round, split, artifact, bytes });
    writeRows(db, shard, context, items);
    if (memory !== undefined && context.trains) insertMemory(db, { runId, stage: step.stage, round, memory });
    noteReceipt(db, shard, receipt);
    return artifact;
  });
}

/** A row for each optimiser step. The last has the rest of the update's time. */
function insertOptimiserSteps(db: Db, result: Omit<Result, 'recordedAt'>, { steps }: Update): void {
  // Format 2 recorded an update part by part. Those rows stay in `shard_history` until the whole replaces them.
  forgetResults(db, result, result.stage);
  const earlier = steps.slice(0, -1).map(({ seconds }) => seconds);
  for (const [step, seconds] of earlier.entries()) {
    insertResult(db, { ...result, step: `${result.stage}/step-${step + 1}`, seconds });
  }
  insertResult(db, { ...result, seconds: Math.max(0, result.seconds - sum(earlier)) });
}

function noteReceipt(
  db: Db,
  { phase, step }: Shard,
  { attempt, attemptKey, worker, warnings }: Receipt,
): void {
  const place = { runId: phase.runId, round: phase.round, stage: step.stage };
  // Every shard of a stage may bring the same warning, in every round.
  for (const message of warnings) {
    noteEvent(db, { ...place, key: `warning/${step.stage}/${message}`, kind: 'warning', message });
  }
  if (attempt === 1) return;
  // The host usually saw this retry as it began, and noted its cause under the same key.
  const message = `Attempt ${attempt} at ${step.name} succeeded on ${worker}.`;
  noteEvent(db, { ...place, key: attemptKey, kind: 'retry', message });
}
