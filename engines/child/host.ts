/** One model on one device: fetches its files, starts its process when needed, and replaces it when it dies. */
import { resolve } from 'node:path';
import pLimit from 'p-limit';
import { packageFile } from '../../system/installation.js';
import { unlessAborted } from '../abort.js';
import type { Engine, HostSpec } from '../engine.js';
import { gpuEnvironment } from '../gpus/list.js';
import {
  ENGINE_CALLS,
  forwarding,
  TOKENIZER_CALLS,
  type Caller,
  type Host,
  type HostOptions,
} from '../host.js';
import { fetchModel } from '../hub/index.js';
import { preparePython } from '../torch/python.js';
import { EngineProcess, type Command } from './process.js';
import type { Call, Launch, RankGroup } from './protocol.js';
import { keepSpare, takeSpare } from './spares.js';

const PYTHON_ARGS = ['-B', '-m', 'cohort_engine'];
/**
 * By default glibc hands a micro-batch's memory back to the system, and pays a page fault for each 4 KiB of the next.
 * With these it keeps up to 1.5 GiB, and takes tensors of up to 32 MB from that.
 */
export const REUSED_BYTES = 1.5 * 2 ** 30;
const REUSED_MEMORY = { MALLOC_TRIM_THRESHOLD_: String(REUSED_BYTES), MALLOC_MMAP_THRESHOLD_: '33000000' };
/** Where this module runs uncompiled, as it does in tests, so does the child. */
const NODE_ARGS = import.meta.url.endsWith('.ts')
  ? ['--import', 'jiti/register', packageFile('engines/child/main.ts')]
  : [packageFile('dist/engines/child/main.js')];

export interface ChildOptions extends HostOptions, Pick<Launch, 'kind' | 'threads'> {
  silenceLimitMs: number;
}

export class ChildHost implements Host {
  readonly callsAtOnce = 1;
  private process?: EngineProcess;
  /** By whether the weights were asked for. */
  private readonly commands = new Map<boolean, Promise<Command>>();
  /** Calls that need no weights come without a grant of the device, and so may come during another call. */
  private readonly oneAtATime = pLimit(1);

  constructor(
    private readonly spec: HostSpec,
    private readonly options: ChildOptions,
  ) {}

  /** The group of ranks that its process last worked in. */
  get group(): RankGroup | undefined {
    return this.process?.alive ? this.process.group : undefined;
  }

  async prepare(): Promise<void> {
    await this.command(true);
  }

  engine(caller: Caller): Engine {
    return forwarding<Engine>(ENGINE_CALLS, (method, request) => this.call({ method, request }, caller));
  }

  /** An aborted call rejects once its process is gone. If it had not begun, it never does. */
  async call<T>(call: Call, caller: Caller): Promise<T> {
    const { signal } = caller;
    const needsWeights = !TOKENIZER_CALLS.includes(call.method);
    const command = await unlessAborted(this.command(needsWeights), signal);
    return this.oneAtATime(() => {
      signal.throwIfAborted();
      if (!this.process?.alive) {
        const title = `The ${this.spec.engine} engine of ${this.spec.model.name}`;
        this.process = takeSpare(command) ?? new EngineProcess(title, command);
      }
      return this.process.call(call, caller, this.options.silenceLimitMs) as Promise<T>;
    });
  }

  async sleep(): Promise<void> {
    const { engine, device } = this.spec;
    if (engine !== 'torch' || device === 'cpu' || !this.process?.alive) return;
    await this.call({ method: 'sleep' }, { signal: this.options.closing }).catch((error) => this.stop(error));
  }

  /** A call in flight rejects with `reason`. The next call starts another process. */
  async stop(reason: unknown): Promise<void> {
    await this.process?.stop(reason);
  }

  async close(): Promise<void> {
    // On a GPU, a spare could hold memory that no allocator knows of.
    if (this.process && this.spec.device === 'cpu' && keepSpare(this.process)) this.process = undefined;
    await this.stop(this.options.closing.reason ?? new Error('The engine was released.'));
  }

  private command(weights: boolean): Promise<Command> {
    if (this.process?.alive === false) {
      // The next process reads the files anew, so they are checked anew.
      this.process = undefined;
      this.commands.clear();
    }
    let command = this.commands.get(weights);
    if (!command) {
      command = this.fetchCommand(weights);
      this.commands.set(weights, command);
      command.catch(() => this.commands.delete(weights));
    }
    return command;
  }

  private async fetchCommand(weights: boolean): Promise<Command> {
    const { model, engine, device, precision } = this.spec;
    const { kind, threads, onProgress, closing } = this.options;
    const folder = await fetchModel(model, { kind, engine, weights, onProgress, signal: closing });
    const launch: Launch = { kind, folder: resolve(folder), device, precision, threads };
    const [program, args] =
      engine === 'torch' ? [await preparePython(closing), PYTHON_ARGS] : [process.execPath, NODE_ARGS];
    // Both programs find what they import from the folder that they start in, which must not be the user's.
    return {
      program,
      args: [...args, JSON.stringify(launch)],
      env: { ...(engine === 'torch' && device === 'cpu' && REUSED_MEMORY), ...gpuEnvironment() },
      cwd: packageFile('python'),
      revision: model.revision,
    };
  }
}
