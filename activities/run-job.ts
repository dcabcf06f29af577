/** Runs a stage's job from the store to the store, in a worker or on one of its threads. */
import { pack, unpack } from '../artifacts/encoding.js';
import { openStore } from '../artifacts/store.js';
import type { Job, Phase, PhaseContext, Receipt } from './job.js';
import { runStage, type StageResources } from './run-stage.js';

export type StageResult = Pick<Receipt, 'artifact' | 'seconds' | 'warnings'>;

/** Two runs' phases, each with the next round's sampling beside it. */
const CONTEXTS_KEPT = 4;

/** By their hash, from the oldest to the newest. A context has all its phase's problems, and every shard needs it. */
const contexts = new Map<string, PhaseContext>();

/** Shards share the context, so none may change it. */
export async function openContext(phase: Phase): Promise<Pick<StageResources, 'store' | 'context'>> {
  const store = await openStore(phase.store);
  const context =
    contexts.get(phase.context) ?? unpack<PhaseContext>(await store.scratch(phase).get(phase.context));
  contexts.set(phase.context, context);
  for (const id of [...contexts.keys()].slice(0, -CONTEXTS_KEPT)) contexts.delete(id);
  return { store, context };
}

export async function runAndStore(job: Job, resources: StageResources): Promise<StageResult> {
  const start = performance.now();
  const { output, warnings } = await runWithOwnCode(job, resources);
  resources.signal.throwIfAborted();
  const artifact = await resources.store.scratch(job.phase).put(pack(output));
  return { artifact, warnings, seconds: (performance.now() - start) / 1000 };
}

function runWithOwnCode(job: Job, resources: StageResources): ReturnType<typeof runStage> {
  const { pins, experiment } = resources.context;
  if (Object.keys(pins.code).length === 0) return runStage(job, resources);
  const user = { run: job.phase.store.run, isLastRound: job.phase.round >= experiment.rounds };
  return resources.tasks.forRun(user, (tasks) => runStage(job, { ...resources, tasks }));
}
