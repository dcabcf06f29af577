/** Runs large shards of grading and measuring on other cores, so that the worker's own thread is free for the devices. */
import { availableParallelism } from 'node:os';
import { pathToFileURL } from 'node:url';
import { MessageChannel } from 'node:worker_threads';
import { ApplicationFailure } from '@temporalio/common';
import { Tinypool } from 'tinypool';
import type { Embedding } from '../../engines/engine.js';
import { packageFile } from '../../system/installation.js';
import { runsPrograms } from '../compile-phase.js';
import type { Job, PhaseContext } from '../job.js';
import type { Models } from '../models/index.js';
import type { StageResult } from '../run-job.js';
import type { EncodeCall, ThreadReply, ThreadTask } from './thread.js';

/** A shard that can hold fewer tokens than this is done sooner than a thread starts. */
const LEAST_TOKENS = 32_768;
const MAX_THREADS = 32;
const IDLE_MS = 10 * 60_000;

/** The user's code and sandboxed programs already run in processes of their own, of which a worker keeps one set. */
export function suitsThread({ step, from, to }: Job, context: PhaseContext): boolean {
  if (step.runsOn === 'policy' || runsPrograms(context, context.pins)) return false;
  const { group, maxTokens } = context.steps[step.stage].sampling;
  return (to - from) * group * maxTokens >= LEAST_TOKENS;
}

export class StageThreads {
  private pool?: Tinypool;

  /** The encoders stay with the worker, and the thread calls them through a port. */
  async run(job: Job, models: Pick<Models, 'encode'>, signal: AbortSignal): Promise<StageResult> {
    this.pool ??= new Tinypool({
      filename: pathToFileURL(packageFile('dist', 'activities', 'threads', 'thread.js')).href,
      minThreads: 0,
      maxThreads: Math.min(MAX_THREADS, availableParallelism()),
      idleTimeout: IDLE_MS,
    });
    const { port1: calls, port2: port } = new MessageChannel();
    const task: ThreadTask = { job, port };
    const encoderFailure = new Promise<never>((_, reject) => {
      calls.on('message', ({ encoder, texts, replyTo }: EncodeCall) => {
        models
          .encode(encoder, texts)
          .then((embeddings: Embedding[]) => replyTo.postMessage(embeddings), reject);
      });
    });
    // Aborting ends the thread, which may be waiting for an encoder that has failed.
    const done = new AbortController();
    try {
      const options = { signal: AbortSignal.any([signal, done.signal]), transferList: [port] };
      const reply = await Promise.race([
        this.pool.run(task, options) as Promise<ThreadReply>,
        encoderFailure,
      ]);
      if ('failure' in reply) throw ApplicationFailure.create(reply.failure);
      return reply;
    } catch (error) {
      done.abort();
      throw error;
    } finally {
      calls.close();
    }
  }

  async close(): Promise<void> {
    await this.pool?.destroy();
  }
}
