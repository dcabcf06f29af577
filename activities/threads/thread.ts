/** What a thread of `StageThreads` runs. It reads and writes the store itself, so that only ids cross between threads. */
import { once } from 'node:events';
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { ApplicationFailure, type ApplicationFailureOptions } from '@temporalio/common';
import type { Embedding } from '../../engines/engine.js';
import { withSortedErrors } from '../failures.js';
import type { Job } from '../job.js';
import type { Texts } from '../models/index.js';
import { openContext, runAndStore, type StageResult } from '../run-job.js';
import { TaskCache } from '../task-cache.js';

export interface ThreadTask {
  job: Job;
  /** Takes each `EncodeCall`. */
  port: MessagePort;
}

export interface EncodeCall {
  encoder: string;
  texts: Texts;
  replyTo: MessagePort;
}

/** An error loses its class between threads, so it travels as what Temporal needs of it. */
export type ThreadReply = StageResult | { failure: ApplicationFailureOptions };

const tasks = new TaskCache();

const compute = withSortedErrors(async ({ job, port }: ThreadTask) => {
  async function encode(encoder: string, texts: Texts): Promise<Embedding[]> {
    const { port1: replies, port2: replyTo } = new MessageChannel();
    port.postMessage({ encoder, texts, replyTo } satisfies EncodeCall, [replyTo]);
    const [embeddings] = (await once(replies, 'message')) as [Embedding[]];
    replies.close();
    return embeddings;
  }
  // The pool stops a shard by ending its thread.
  const { signal } = new AbortController();
  const models = {
    encode,
    sample: noPolicy,
    score: noPolicy,
    tokenizer: noPolicy,
    embed: noPolicy,
    update: noPolicy,
  };
  return runAndStore(job, { ...(await openContext(job.phase)), tasks, signal, models });
});

function noPolicy(): never {
  throw new Error('A step that runs a policy does not belong on a thread.');
}

export default function runTask(task: ThreadTask): Promise<ThreadReply> {
  return compute(task).catch((error: unknown) => {
    const { message, type, nonRetryable, details } = ApplicationFailure.fromError(error);
    return {
      failure: {
        message,
        type: type ?? undefined,
        nonRetryable: nonRetryable ?? false,
        details: details ?? [],
      },
    };
  });
}
