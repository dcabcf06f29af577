/** A running vLLM of our own: which weights it holds, whether it sleeps, and whether it agrees with the trainer. */
import pLimit from 'p-limit';
import * as z from 'zod';
import { NonRetryableError } from '../../system/errors.js';
import type { PinnedModel } from '../../spec/pins.js';
import type { SampledPrompt, SampleRequest, Weights } from '../engine.js';
import { ServedAdapters } from '../server/adapters.js';
import { Outage } from '../server/client.js';
import { findModel } from '../server/openai.js';
import { TokenSampler } from '../server/vllm.js';
import type { ModelTokenizer } from '../tokenizer.js';
import type { Launch } from './command.js';
import { VllmProcess } from './process.js';

/** vLLM batches what it is sent, so it is sent plenty. Each request takes a file descriptor. */
const REQUESTS_IN_FLIGHT = 512;
/** Another model is waiting for the device. Moving weights to the host takes seconds, so after this long it hangs. */
export const SLEEP_LIMIT_MS = 120_000;
/** Stands for the base model's weights where trained ones have a digest. */
const BASE = 'base';

/**
 * How far vLLM's log-probabilities may lie from the trainer's, as a mean over the probe's tokens: this many nats, plus
 * this share of their size. Rounding to bfloat16 stays well within that, and lost or wrong weights do not.
 */
const TOLERANCE = { nats: 0.2, share: 0.03 };

const resetSchema = z.object({ success: z.literal(true) });

export class Replica {
  private isAsleep = false;
  /** The digest of the whole weights that it holds. Null after a sleep that discarded them. */
  private held: string | null = BASE;
  /** The weights that have passed the probe since it last woke or reloaded. */
  private readonly checked = new Set<string>();

  static async start(
    launch: Launch,
    model: PinnedModel,
    tokenizer: ModelTokenizer,
    signal: AbortSignal,
  ): Promise<Replica> {
    const process = await VllmProcess.start(launch, signal);
    const { api, folder, ended } = process;
    try {
      const served = await findModel(api, launch.name, AbortSignal.any([signal, ended]));
      const adapters = new ServedAdapters(api, model, folder, ended);
      return new Replica(
        process,
        new TokenSampler(api, served, tokenizer, adapters, pLimit(REQUESTS_IN_FLIGHT)),
      );
    } catch (error) {
      await process.stop();
      throw error;
    }
  }

  private constructor(
    readonly process: VllmProcess,
    private readonly sampler: TokenSampler,
  ) {}

  /** Whether it was started with the flags that these weights need. */
  accepts({ adapter, trained }: Weights): boolean {
    const { maxRank } = this.process.launch;
    if (trained) return maxRank === null;
    return adapter === null || adapter.rank <= (maxRank ?? 0);
  }

  /** If not, `load` replaces weights that requests in flight are using. */
  holds({ trained }: Weights): boolean {
    return this.held === (trained?.digest ?? BASE);
  }

  /** Wakes it with the request's weights, and checks them. */
  async load(request: SampleRequest): Promise<void> {
    this.process.ended.throwIfAborted();
    if (!this.holds(request)) await this.reload(request);
    else if (this.isAsleep) await this.post('/wake_up');
    this.isAsleep = false;
    await this.check(request);
  }

  /** `load` comes first. */
  async sample(request: SampleRequest, signal: AbortSignal): Promise<SampledPrompt[]> {
    const { process } = this;
    try {
      return await this.sampler.sample(request, AbortSignal.any([signal, process.ended]));
    } catch (error) {
      // A server can hang, or outlive its engine. The retry of this call starts a new one.
      if (error instanceof Outage && (error.status === undefined || !(await process.isHealthy()))) {
        await process.stop();
      }
      throw error;
    }
  }

  /** Level 1 moves the weights to the host's memory. Level 2 discards them, as the update is about to change them. */
  async sleep(): Promise<void> {
    if (this.isAsleep) return;
    const discards = this.process.launch.maxRank === null;
    const deadline = setTimeout(() => void this.process.stop(), SLEEP_LIMIT_MS);
    await this.post(`/sleep?level=${discards ? 2 : 1}`).finally(() => clearTimeout(deadline));
    this.isAsleep = true;
    this.checked.clear();
    if (discards) this.held = null;
  }

  private async reload({ trained }: Weights): Promise<void> {
    const { control, launch, ended } = this.process;
    this.held = null;
    this.checked.clear();
    // The cache wakes last, so that there is room for the weights on their way in.
    if (this.isAsleep) await this.post('/wake_up?tags=weights');
    const kwargs = { weights_path: trained?.folder ?? launch.folder };
    await this.post('/collective_rpc', { method: 'reload_weights', kwargs });
    if (this.isAsleep) await this.post('/wake_up?tags=kv_cache');
    // Otherwise it would reuse keys and values that the old weights made. Aborted requests may still hold some.
    const reset = await control.json(
      '/reset_prefix_cache?reset_running_requests=true',
      {},
      z.unknown(),
      ended,
    );
    if (!resetSchema.safeParse(reset).success)
      throw new Error(`${control.title} did not reset its prefix cache.`);
    this.held = trained?.digest ?? BASE;
  }

  private async check({ probe, adapter }: SampleRequest): Promise<void> {
    const key = adapter ? `${adapter.digest} ${adapter.scale}` : BASE;
    if (!probe || this.checked.has(key)) return;
    const found = await this.sampler.score(probe, adapter, this.process.ended);
    const mean = (values: Float32Array): number =>
      values.reduce((sum, x) => sum + Math.abs(x), 0) / values.length;
    const gap = mean(probe.logProbs.map((logProb, at) => logProb - found[at]));
    if (gap <= TOLERANCE.nats + TOLERANCE.share * mean(probe.logProbs)) return void this.checked.add(key);
    throw new NonRetryableError(
      `${this.process.title} disagrees with the trainer: its log-probabilities of a fixed text are ` +
        `${gap.toFixed(2)} nats a token away. Remove any \`vllm.args\` that change the model, ` +
        'set COHORT_VLLM to another version, or sample without vLLM.',
    );
  }

  private async post(path: string, body: object = {}): Promise<void> {
    await this.process.control.once(path, body, this.process.ended);
  }
}
