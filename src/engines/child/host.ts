/** One model on this machine: fetches its files, starts its process when needed, and replaces it when it dies. */
import { resolve } from 'node:path';
import { packageFile } from '../../installation.js';
import { timed, type OnBusy } from '../busy.js';
import type { Engine, EngineSpec } from '../engine.js';
import { gpuEnvironment } from '../gpus/list.js';
import type { Host, HostOptions } from '../host.js';
import { fetchModel } from '../hub/index.js';
import { preparePython } from '../torch/python.js';
import { EngineProcess, type Command } from './process.js';
import type { Launch } from './protocol.js';
import { unlessAborted, type DeviceQueue } from '../queue.js';

const PYTHON_ARGS = ['-B', '-m', 'cohort_engine'];
/** Where this module runs uncompiled, as it does in tests, so does the child. */
const NODE_ARGS = import.meta.url.endsWith('.ts')
  ? ['--import', 'jiti/register', packageFile('src/engines/child/main.ts')]
  : [packageFile('dist/engines/child/main.js')];

export interface ChildOptions extends HostOptions {
  kind: Launch['kind'];
  queue: DeviceQueue;
  silenceLimitMs: number;
}

export class ChildHost implements Host {
  private process?: EngineProcess;
  /** By whether the weights were asked for. */
  private readonly commands = new Map<boolean, Promise<Command>>();

  constructor(
    private readonly spec: EngineSpec,
    private readonly options: ChildOptions,
  ) {}

  engine(signal: AbortSignal, onBusy?: OnBusy): Engine {
    const call = <T>(method: keyof Engine, request?: object): Promise<T> =>
      this.call(method, request, signal, onBusy);
    return {
      describe: () => call('describe'),
      render: (prompts) => call('render', prompts),
      sample: (request) => call('sample', request),
      score: (request) => call('score', request),
      gradient: (request) => call('gradient', request),
      embed: (request) => call('embed', request),
    };
  }

  async close(): Promise<void> {
    await this.process?.stop(this.options.closing.reason);
  }

  private async call<T>(
    method: keyof Engine,
    request: object | undefined,
    signal: AbortSignal,
    onBusy?: OnBusy,
  ): Promise<T> {
    signal.throwIfAborted();
    if (this.process?.alive === false) this.forgetProcess();
    // Downloads happen before the queue, so that they keep no other model from the device.
    const command = await unlessAborted(this.command(method !== 'describe' && method !== 'render'), signal);
    return this.options.queue.run(signal, () => {
      if (!this.process?.alive) {
        const title = `The ${this.spec.engine} engine of ${this.spec.model.name}`;
        this.process = new EngineProcess(title, command, this.options.silenceLimitMs);
      }
      return timed(this.process.call(method, request, signal) as Promise<T>, onBusy);
    });
  }

  /** The next process reads the files anew, so they are checked anew. */
  private forgetProcess(): void {
    this.process = undefined;
    this.commands.clear();
  }

  private command(weights: boolean): Promise<Command> {
    let command = this.commands.get(weights);
    if (!command) {
      command = this.prepare(weights);
      this.commands.set(weights, command);
      command.catch(() => this.commands.delete(weights));
    }
    return command;
  }

  private async prepare(weights: boolean): Promise<Command> {
    const { model, engine, device, precision } = this.spec;
    const { kind, onProgress, closing } = this.options;
    const folder = await fetchModel(model, { kind, engine, weights, onProgress, signal: closing });
    const launch = JSON.stringify({
      kind,
      folder: resolve(folder),
      device,
      precision,
      parent: process.pid,
    } satisfies Launch);
    const [program, args] =
      engine === 'torch' ? [await preparePython(closing), PYTHON_ARGS] : [process.execPath, NODE_ARGS];
    // Both programs find what they import from the folder that they start in, which must not be the user's.
    return { program, args: [...args, launch], env: gpuEnvironment(), cwd: packageFile('python') };
  }
}
