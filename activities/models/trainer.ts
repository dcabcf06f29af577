/**
 * Takes a policy and its EMA teachers from one checkpoint to the next, whether it trains an adapter or all its weights.
 * The two differ only in where their state lies between updates: see adapters.ts and full-weights.ts.
 */
import type { Save } from '../../artifacts/checkpoints.js';
import type { Checkpoints } from '../../db/checkpoints.js';
import type { Meeting } from '../../engines/child/nodes.js';
import {
  OutOfMemory,
  StateLost,
  type EngineSpec,
  type Trainer,
  type UpdateRequest,
  type UpdateResult,
} from '../../engines/engine.js';
import type { Listener, PooledEngine, TrainerWork } from '../../engines/pool.js';
import { NonRetryableError, messageOf } from '../../system/errors.js';
import { isUsersLoss } from '../../methods/loss.js';
import type { Update, UpdateRecord } from '../../methods/outputs.js';
import { mean } from '../../methods/statistics.js';
import { momentaOf } from '../../spec/experiment.js';
import { nodesOf } from '../../spec/nodes.js';
import type { UpdateSettings } from '../../stages/tools.js';
import { updateRequest, type TrainingProblem } from '../../stages/update.js';
import type { Phase, PhaseContext, RebuildPlan, Rebuilt } from '../job.js';
import { requireUnchangedCode } from '../task-cache.js';
import { ownerOf, trainerOwnerOf, type ModelCache } from './cache.js';
import { trainOnLabels } from './label-update.js';

export interface ModelContext extends Pick<
  PhaseContext,
  'experiment' | 'pins' | 'checkpoints' | 'checkpointStore'
> {
  phase: Pick<Phase, 'round' | 'store'>;
  /** For a job that runs on several workers. Each runs the same code, and so makes the same calls. */
  meeting?: Meeting;
}

/** An update's inputs as the database has them and, for full weights, how it was made. */
export interface LoggedUpdate {
  problems: TrainingProblem[];
  settings: UpdateSettings;
  record?: UpdateRecord;
}

export interface RoundToTrain {
  round: number;
  request: UpdateRequest;
  /** A rebuild passes through rounds that nothing samples from. */
  isSampled: boolean;
  /** For making an update again as it was made. */
  ranks?: number;
}

export abstract class PolicyTrainer {
  protected readonly momenta: Record<string, number>;
  /** Of the policy and its teachers, as far as a rebuild has come. */
  protected readonly checkpoints: Checkpoints;
  protected readonly spec: EngineSpec;
  protected readonly runKey: string;
  protected readonly samplesAhead: boolean;
  /** The trainer of all nodes and its number of ranks, once they have met. */
  private shared?: Parameters<TrainerWork<unknown>>;

  constructor(
    protected readonly context: ModelContext,
    protected readonly policy: string,
    protected readonly cache: ModelCache,
    private readonly listener: Listener,
  ) {
    const { experiment, pins, checkpoints, phase, meeting } = context;
    this.runKey = phase.store.run;
    this.samplesAhead = experiment.sampling.ahead > 0;
    this.momenta = momentaOf(experiment, policy);
    const names = [policy, ...Object.keys(this.momenta)];
    this.checkpoints = Object.fromEntries(names.map((name) => [name, checkpoints[name]]));
    const owner = checkpoints[policy].full ? trainerOwnerOf(this.runKey, policy) : undefined;
    const { trainer } = experiment.policies[policy];
    // One machine that makes an adapter's updates again stands in for all nodes. Full weights record their ranks.
    const nodes = meeting || owner ? 1 : nodesOf(experiment.policies[policy]);
    const ranks = nodes > 1 ? nodes * trainer.devices.length : undefined;
    this.spec = { ...trainer, model: pins.policies[policy].model, owner, ranks };
  }

  update(request: UpdateRequest): Promise<Update> {
    return this.together(() => this.advanceAs({ request, round: this.context.phase.round, isSampled: true }));
  }

  /** Makes each of the plan's updates again. An adapter starts from the context's checkpoints. */
  rebuild(plan: RebuildPlan, read: (update: string) => Promise<LoggedUpdate>): Promise<Rebuilt> {
    return this.together(async () => {
      const { checkpoints, policy } = this;
      let drift: number | null = null;
      await this.beginRebuild?.(plan);
      for (const [at, id] of plan.updates.entries()) {
        const { problems, settings, record } = await read(id);
        const isSampled = this.samplesAhead && at === plan.updates.length - 2;
        const again = { request: updateRequest(problems, settings), round: settings.round, isSampled };
        const made = await this.advanceAs(again, record);
        Object.assign(checkpoints, made.checkpoints);
        drift = driftBetween(record, checkpoints[policy].full?.update) ?? drift;
      }
      await this.endRebuild?.();
      return { checkpoints, digest: checkpoints[policy].weights, updates: plan.updates.length, drift };
    });
  }

  abstract save(): Promise<Save>;

  /** Names the state that `checkpoints` describe. */
  protected abstract get key(): string;

  /** Calls `train` on a trainer that holds that state, and publishes the result. */
  protected abstract advance(round: RoundToTrain): Promise<Update>;

  protected beginRebuild?(plan: RebuildPlan): Promise<void>;
  protected endRebuild?(): Promise<void>;

  /** The new state's key is the round. */
  protected async train(trainer: Trainer, { request, round }: RoundToTrain): Promise<UpdateResult> {
    if (isUsersLoss(request.loss.objective)) await requireUnchangedCode(this.context.pins.code);
    const keyed = { ...request, key: this.key, nextKey: String(round), momenta: this.momenta };
    return request.labels ? trainOnLabels(trainer, this.engine(), keyed) : trainer.train(keyed);
  }

  /** While the trainer is awake, rather than in the way of the next round's first shard. */
  protected async probe(trainer: Trainer, key: string, digest?: string): Promise<void> {
    if (this.context.experiment.policies[this.policy].sampler.engine !== 'vllm') return;
    digest ??= (await trainer.digests({ key })).digest;
    await this.cache.probes.score(ownerOf(this.runKey, this.policy), digest, this.engine(), (request) =>
      trainer.scoreHeld({ ...request, key }),
    );
  }

  protected engine(ranks = this.spec.ranks): PooledEngine {
    const { shared } = this;
    const engine = this.cache.engines.engine({ ...this.spec, ranks }, this.listener);
    return shared ? { ...engine, withTrainer: (work) => work(...shared) } : engine;
  }

  /** Nodes keep their devices for the whole of a job, since they could not be sure to get them back in order. */
  protected together<T>(work: () => Promise<T>): Promise<T> {
    const { meeting } = this.context;
    if (!meeting) return work();
    return this.engine().withTrainer((...shared) => {
      this.shared = shared;
      return work();
    }, meeting);
  }

  /** As `record` says, if there is one. Under `sampling.ahead`, each new checkpoint names the weights that it replaced. */
  private async advanceAs(round: RoundToTrain, record?: UpdateRecord): Promise<Update> {
    const replaced = { ...this.checkpoints };
    const made = await (record ? this.advance(asRecorded(round, record)) : this.advanceWithinMemory(round));
    if (!this.samplesAhead) return made;
    const checkpoints = Object.entries(made.checkpoints).map(([name, checkpoint]) => {
      const { weights, full } = replaced[name];
      const previous = { replacedIn: round.round, weights, ...(full && { madeIn: full.madeIn }) };
      return [name, { ...checkpoint, previous }] as const;
    });
    return { ...made, checkpoints: Object.fromEntries(checkpoints) };
  }

  /**
   * An update that fails takes the trainer's state with it. An adapter's is in the store, and the next attempt restores
   * it. Full weights must first be rebuilt, which `StateLost` asks for.
   */
  private async advanceWithinMemory(round: RoundToTrain): Promise<Update> {
    const owner = ownerOf(this.runKey, this.policy);
    const microBatchTokens = this.cache.microBatchTokens.get(owner) ?? round.request.microBatchTokens;
    const { full } = this.checkpoints[this.policy];
    try {
      return await this.advance({ ...round, request: { ...round.request, microBatchTokens } });
    } catch (error) {
      if (this.listener.signal?.aborted) throw error;
      if (error instanceof StateLost && !full) throw new Error(error.message, { cause: error });
      if (error instanceof NonRetryableError) throw error;
      if (!(error instanceof OutOfMemory)) throw full ? new StateLost(messageOf(error)) : error;
      if (error.microBatchTokens >= (microBatchTokens ?? Infinity))
        throw new NonRetryableError(error.message);

      this.cache.microBatchTokens.set(owner, error.microBatchTokens);
      const warning =
        `The update of ${this.policy} ran out of memory, and started again with micro-batches of ` +
        `${error.microBatchTokens} tokens. Set training.microBatchTokens to that.`;
      if (full) throw new StateLost(warning);
      if (this.context.meeting) throw new Error(warning, { cause: error });
      this.listener.onWarning?.(warning);
      return this.advanceWithinMemory(round);
    }
  }
}

function asRecorded(
  round: RoundToTrain,
  { ranks, microBatchTokens, samplerCorrection }: UpdateRecord,
): RoundToTrain {
  return { ...round, ranks, request: { ...round.request, microBatchTokens, samplerCorrection } };
}

function driftBetween(first?: UpdateRecord, again?: UpdateRecord): number | null {
  if (!first || !again) return null;
  return mean(again.logProbs.map((logProb, at) => Math.abs(logProb - first.logProbs[at])));
}
