/** What passes between the coordinator, the workflow and the workers: ids and ranges, never tensors or text. */
import type { Save } from '../artifacts/checkpoints.js';
import type { StoreAddress } from '../artifacts/store.js';
import type { OutputKind, Rewrite } from '../methods/outputs.js';
import type { Problem } from '../methods/vocabulary.js';
import type { Checkpoints } from '../db/checkpoints.js';
import type { PhaseKey } from '../db/phases.js';
import type { Pins } from '../spec/pins.js';
import type { Stage } from '../spec/stages.js';
import type { CompiledPhase } from './compile-phase.js';

/** Positions among a phase's problems; `to` is excluded. */
export interface Range {
  from: number;
  to: number;
}

/** An artifact with the output for a range of problems. */
export interface Part extends Range {
  artifact: string;
}

/** Besides the stages: a replay's `reread` stands in for `generate`. */
export type Action = Stage['do'] | 'reread' | 'measure';

/** A node of the graph that the workflow walks. Most stages are one step, of the same name. */
export interface Step {
  name: string;
  stage: string;
  action: Action;
  writes: OutputKind;
  /** The policy whose model it runs, or else the one whose rollouts it is about. */
  policy: string | null;
  runsOn: 'policy' | 'encoder' | 'cpu';
  /** Null is the workspace's own queue. */
  queue: string | null;
  /** For an update that takes several workers of that queue: how many. */
  nodes?: number;
  /** The steps, or inputs given by the coordinator, that it reads. */
  needs: string[];
}

export interface PlannedStep extends Step {
  shards: Range[];
  /** By shard: the artifact that is already recorded, or null. */
  recorded: (string | null)[];
  /** The most shards to have in flight. */
  atOnce: number;
  /** Steps that must be finished first, though it does not read them. */
  after: string[];
  /** The coordinator runs its shards, and no worker is asked. */
  isLight: boolean;
  /** For a step that runs a full-weight policy: the worker that must take it. */
  trainer?: TrainerAddress;
}

export interface TrainerAddress {
  /** The policy that learns. Its EMA teachers are held with it. */
  policy: string;
  /** The worker's own queue, which is empty for the host. With several nodes, those of all, with commas. */
  queue: string;
}

export interface Phase extends PhaseKey {
  /** The host's `buildId`. A worker with other code does not take the job. */
  build: string;
  version: string;
  store: StoreAddress;
  /** The artifact that holds its `PhaseContext`. */
  context: string;
}

export interface PhasePlan {
  phase: Phase;
  steps: PlannedStep[];
  /** Inputs that no step writes: gold, and a replay's stored rollouts. */
  given: Record<string, Part[]>;
  /** Set when it has only the steps that sample. The phase is opened again for the others. */
  onlySamples?: boolean;
}

/** A phase, with the work that goes on beside it. */
export interface OpenPhase extends PhasePlan {
  /** Of the full weights that the phase begins with. */
  saves: TrainerJob[];
  /** The next round's sampling. */
  ahead: PhasePlan | null;
}

/** All that a worker needs to know of a run. Gold is not in it. */
export interface PhaseContext extends CompiledPhase {
  pins: Pins;
  problems: Problem[];
  /** Null for a run without training problems. */
  roundsPerEpoch: number | null;
  /** The problems' rows in the database. */
  rowIds: number[];
  /** As the phase begins or, for sampling ahead, a round before. A policy without one is the bare model. */
  checkpoints: Checkpoints;
  /** A replay has none of its own, and uses its parent's. */
  checkpointStore: StoreAddress;
  /** By rephrase stage, for each problem: the rewrite that an earlier round made. */
  rewrites: Record<string, (Rewrite | null)[]>;
  /** By stage, as JSON: what it kept in earlier rounds. An evaluation has none. */
  memories?: Record<string, string>;
}

export interface Shard extends Range {
  phase: Phase;
  step: Step;
  index: number;
}

export interface Job extends Shard {
  /** For each of the step's needs, the parts that overlap the shard. */
  inputs: Record<string, Part[]>;
  seat?: Seat;
}

/** A worker's place among those that run one job together. */
export interface Seat {
  /** Names the workflow's signal and query by which they learn of each other. */
  meeting: string;
  index: number;
  count: number;
}

export interface Receipt {
  artifact: string;
  worker: string;
  attempt: number;
  /** Identifies the attempt, so that a retry seen twice is noted once. */
  attemptKey: string;
  /** Of work, not of waiting for an engine. */
  seconds: number;
  /** Those that it ran on. Empty for work that needs no model. */
  devices: string[];
  warnings: string[];
}

/** Work on a policy's weights, between phases or, for a save, beside one. `phase.context` is a `TrainerContext`. */
export interface TrainerJob {
  action: 'rebuild' | 'save' | 'release';
  phase: Phase;
  policy: string;
  /** The policy's queue, for a job that any of its workers may take. Null is the workspace's own. */
  queue: string | null;
  /** How many workers of that queue hold the policy. */
  nodes: number;
  trainer?: TrainerAddress;
  seat?: Seat;
}

export interface TrainerContext extends Pick<
  PhaseContext,
  'experiment' | 'pins' | 'checkpoints' | 'checkpointStore'
> {
  rebuild: RebuildPlan | null;
}

export interface RebuildPlan {
  /** Full weights begin as this round made them: from `save`, or from memory if that is null. An adapter begins with `checkpoints`. */
  madeIn: number;
  save: string[] | null;
  /** The artifacts with the `LoggedUpdate` of each later round. */
  updates: string[];
}

export type TrainerReceipt =
  ({ action: 'rebuild'; queue: string } & Rebuilt) | ({ action: 'save' } & Save) | { action: 'release' };

export interface Rebuilt {
  digest: string;
  /** Of an adapter and its EMA teachers, as they are now in the store. */
  checkpoints: Checkpoints;
  updates: number;
  /** The mean change in log-probability on stored tokens, against the weights as they were first made. */
  drift: number | null;
}

/** A trainer turned out not to have the state. If `isGone`, the worker itself no longer answers. */
export interface LostTrainer {
  policy: string;
  cause: string;
  isGone: boolean;
}

export function attemptKey(workflowRunId: string, activityId: string, attempt: number): string {
  return `${workflowRunId}/${activityId}/${attempt}`;
}
