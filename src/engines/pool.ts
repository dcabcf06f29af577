/** Hands out engines. A model on this machine runs in its own process, from the first call until the pool closes. */
import { setMaxListeners } from 'node:events';
import { InputError } from '../errors.js';
import type { OnProgress } from '../methods/vocabulary.js';
import type { OnBusy } from './busy.js';
import { ChildHost } from './child/host.js';
import type { Launch } from './child/protocol.js';
import { DeviceQueue } from './queue.js';
import type { PinnedModel } from '../spec/pins.js';
import type { Encoder, Engine, EngineSpec } from './engine.js';
import { VllmHost } from './gpus/vllm-host.js';
import type { Host } from './host.js';
import { ServerHost } from './server/host.js';

const SILENCE_LIMIT_MS = 15 * 60_000;

export interface PoolOptions {
  onProgress?: OnProgress;
  /** An engine that shows no progress for this long during a call is killed. */
  silenceLimitMs?: number;
  /** Takes the place of every device but `cpu`, for a worker that was given one GPU. */
  device?: string;
}

export class EnginePool {
  private readonly hosts = new Map<string, Host>();
  private readonly queues = new Map<string, DeviceQueue>();
  private readonly closing = new AbortController();

  constructor(private readonly options: PoolOptions = {}) {
    setMaxListeners(Infinity, this.closing.signal);
  }

  /**
   * Aborting `signal` drops the calls that were made through this engine, or stops the one that is running.
   * `onBusy` hears how long each call held the device, which leaves out its wait in the queue.
   */
  engine(spec: EngineSpec, signal?: AbortSignal, onBusy?: OnBusy): Engine {
    return this.host('policy', spec).engine(this.untilClosed(signal), onBusy);
  }

  encoder(model: PinnedModel, device: string, signal?: AbortSignal, onBusy?: OnBusy): Encoder {
    const spec: EngineSpec = { model, engine: 'onnx', device, precision: 'float32' };
    return this.host('encoder', spec).engine(this.untilClosed(signal), onBusy);
  }

  /** Rejects every call, present and future, and resolves when all processes are gone. */
  async close(): Promise<void> {
    this.closing.abort(new Error('The engines were shut down.'));
    await Promise.all([...this.hosts.values()].map((host) => host.close()));
  }

  private host(kind: Launch['kind'], wanted: EngineSpec): Host {
    const spec = { ...wanted, device: this.deviceFor(wanted.device) };
    return remembered(this.hosts, JSON.stringify([kind, identityOf(spec)]), () =>
      this.createHost(kind, spec),
    );
  }

  private createHost(kind: Launch['kind'], spec: EngineSpec): Host {
    const { onProgress, silenceLimitMs = SILENCE_LIMIT_MS } = this.options;
    const queue = remembered(this.queues, spec.device, () => new DeviceQueue());
    const options = { kind, queue, silenceLimitMs, onProgress, closing: this.closing.signal };
    switch (spec.engine) {
      case 'onnx':
      case 'torch':
        return new ChildHost(spec, options);
      case 'vllm':
        return new VllmHost(spec, options);
      case 'server':
        if (!spec.server) throw new InputError('The server engine needs an address. Set `server.url`.');
        return new ServerHost(spec.model, spec.server, options);
    }
  }

  private deviceFor(wanted: string): string {
    const device = wanted === 'cpu' ? wanted : (this.options.device ?? wanted);
    return device === 'cuda' ? 'cuda:0' : device;
  }

  private untilClosed(signal?: AbortSignal): AbortSignal {
    if (!signal) return this.closing.signal;
    const either = AbortSignal.any([signal, this.closing.signal]);
    setMaxListeners(Infinity, either);
    return either;
  }
}

/** The settings that its engine heeds. Specs that agree on them share a host. */
function identityOf({ model, engine, device, precision, server, vllm }: EngineSpec): unknown[] {
  const place = engine === 'server' ? [server] : [device, engine === 'vllm' ? vllm : precision];
  return [model.name, model.revision, engine, ...place];
}

function remembered<T>(known: Map<string, T>, key: string, create: () => T): T {
  const value = known.get(key) ?? create();
  known.set(key, value);
  return value;
}
