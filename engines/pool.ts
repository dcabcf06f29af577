/**
 * Hands out engines. A local model has a host on each of its devices, from the first call until the pool closes,
 * and each call runs on whichever of them the allocator grants.
 */
import { setMaxListeners } from 'node:events';
import { rm } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { InputError } from '../system/errors.js';
import type { OnProgress } from '../system/progress.js';
import type { PinnedModel } from '../spec/pins.js';
import { fullName, replicasOf, resolvePlacement } from '../spec/placement.js';
import { temporaryFolder } from '../system/temporary-folder.js';
import { unlessAborted } from './abort.js';
import { Allocator } from './allocator.js';
import { DEFAULT_ADDRESS } from './child/address.js';
import { ChildHost } from './child/host.js';
import { meetNodes, type Meeting } from './child/nodes.js';
import { callRanks, localGroupOf } from './child/ranks.js';
import type { Encoder, Engine, EngineSpec, HostSpec, Trainer } from './engine.js';
import { ENGINE_CALLS, forwarding, TOKENIZER_CALLS, TRAINER_CALLS, type Caller, type Host } from './host.js';
import { ServerHost } from './server/host.js';
import { VllmHost } from './vllm/host.js';

const SILENCE_LIMIT_MS = 15 * 60_000;
/** An encoder reads one short text at a time, which more threads than this do not speed up. */
const ENCODER_THREADS = 4;
const MAX_ENCODERS = 8;

export interface PoolOptions {
  onProgress?: OnProgress;
  /** An engine that shows no progress for this long during a call is killed. */
  silenceLimitMs?: number;
  /** For a worker that was lent GPUs: they take the place of whichever GPUs a policy names. */
  gpus?: string[];
  /** Where its ranks meet those of other workers. By default, loopback. */
  listen?: string;
}

export interface Listener extends Partial<Caller> {
  /** Hears how long each call held its devices, which leaves out its wait for them. */
  onBusy?: (seconds: number, devices: string[]) => void;
}

export type TrainerWork<T> = (trainer: Trainer, ranks: number) => Promise<T>;

export interface PooledEngine extends Engine {
  /**
   * The devices stay granted until `work` ends, so that no other model comes between the trainer's calls.
   * With `meeting`, the ranks of other workers take part, each of which must make the same calls.
   */
  withTrainer<T>(work: TrainerWork<T>, meeting?: Meeting): Promise<T>;
}

type Role = 'policy' | 'encoder';

/** A model's hosts, by the allocator's name for each device: `cuda:1`, or `cpu`, `cpu:1` for shares of the cores. */
type Hosts = Map<string, Host>;

export class EnginePool {
  private readonly hosts = new Map<string, { host: Host; owner?: string }>();
  private readonly allocator = new Allocator();
  private readonly closing = new AbortController();
  private folder?: string;

  constructor(private readonly options: PoolOptions = {}) {
    setMaxListeners(Infinity, this.closing.signal);
  }

  engine(spec: EngineSpec, listener: Listener = {}): PooledEngine {
    const [hosts, caller] = [this.hostsOf('policy', spec), this.callerOf(listener)];
    return {
      ...this.engineOn(hosts, caller),
      withTrainer: (work, meeting) => {
        const train = (ranks: Host[]): ReturnType<typeof work> => this.trainOn(ranks, caller, work, meeting);
        return this.onDevices(spec.engine === 'torch' ? 'all' : 'one', hosts, caller, train, meeting);
      },
    };
  }

  /** On a machine with many cores, several copies of the encoder work side by side. */
  encoder(model: PinnedModel, device: string, listener: Listener = {}): Encoder {
    const copies = Math.min(MAX_ENCODERS, Math.floor(availableParallelism() / ENCODER_THREADS));
    const devices = device === 'cpu' && copies > 1 ? Array<string>(copies).fill(device) : [device];
    const hosts = this.hostsOf('encoder', { model, ...resolvePlacement({ devices }) });
    return this.engineOn(hosts, this.callerOf(listener));
  }

  /** The devices that a spec runs on here, by the names that `onBusy` hears. */
  devicesOf({ devices, ranks }: Pick<EngineSpec, 'devices' | 'ranks'>): string[] {
    const named =
      devices[0] === 'cpu'
        ? Array<string>(ranks ?? devices.length).fill('cpu')
        : (this.options.gpus ?? devices).slice(0, ranks);
    return named.map((device, at) => (device === 'cpu' && at > 0 ? `cpu:${at}` : fullName(device)));
  }

  /** Ends every process that holds this owner's weights. */
  async release(owner: string): Promise<void> {
    const owned = [...this.hosts].filter(([, entry]) => entry.owner === owner);
    for (const [key] of owned) this.hosts.delete(key);
    await Promise.all(owned.map(([, { host }]) => host.close()));
  }

  /** Rejects every call, present and future, and resolves when all processes but the spares are gone. */
  async close(): Promise<void> {
    this.closing.abort(new Error('The engines were shut down.'));
    await Promise.all([...this.hosts.values()].map(({ host }) => host.close()));
    if (this.folder) await rm(this.folder, { recursive: true, force: true });
  }

  protected createHost(role: Role, spec: HostSpec, threads?: number): Host {
    const { onProgress, silenceLimitMs = SILENCE_LIMIT_MS } = this.options;
    const options = { onProgress, closing: this.closing.signal };
    switch (spec.engine) {
      case 'onnx':
      case 'torch':
        return new ChildHost(spec, { ...options, kind: role, threads, silenceLimitMs });
      case 'vllm':
        return new VllmHost(spec, options);
      case 'server':
        if (!spec.server) throw new InputError('The server engine needs an address. Set `server.url`.');
        return new ServerHost(spec.model, spec.server, options);
    }
  }

  private engineOn(hosts: Hosts, caller: Caller & Listener): Engine {
    return forwarding<Engine>(ENGINE_CALLS, (method, request) => {
      const callFirst = ([host]: Host[]): Promise<unknown> =>
        host.engine(caller)[method]?.(request as never) ?? Promise.reject(onlySamples(method));
      return TOKENIZER_CALLS.includes(method)
        ? callFirst([...hosts.values()])
        : this.onDevices('one', hosts, caller, callFirst);
    });
  }

  private async trainOn<T>(
    ranks: Host[],
    caller: Caller,
    work: TrainerWork<T>,
    meeting?: Meeting,
  ): Promise<T> {
    if (!ranks.every((host) => host instanceof ChildHost)) throw onlySamples('train');
    const folder = (this.folder ??= temporaryFolder());
    const shared = meeting && (await meetNodes(ranks, this.options.listen ?? DEFAULT_ADDRESS, meeting));
    const trainer = forwarding<Trainer>(TRAINER_CALLS, (method, request) =>
      callRanks(ranks, { method, request }, caller, shared ?? localGroupOf(ranks, folder)),
    );
    return work(trainer, shared?.size ?? ranks.length);
  }

  private async onDevices<T>(
    wants: 'one' | 'all',
    hosts: Hosts,
    { signal, onBusy }: Caller & Listener,
    work: (granted: Host[]) => Promise<T>,
    meeting?: Meeting,
  ): Promise<T> {
    // Downloads come before the grant, so that they keep no other model from the device.
    await unlessAborted(Promise.all([...hosts.values()].map((host) => host.prepare())), signal);
    await meeting?.awaitTurn();
    const grant = await this.allocator.acquire(wants, hosts, signal);
    const began = performance.now();
    try {
      return await work(grant.devices.flatMap((device) => hosts.get(device) ?? []));
    } finally {
      onBusy?.((performance.now() - began) / 1000, grant.devices);
      grant.release();
    }
  }

  private hostsOf(role: Role, spec: EngineSpec): Hosts {
    const { model, engine, precision, server, vllm, owner } = spec;
    // A server is a device of its own, which takes any number of calls.
    const devices = server && engine === 'server' ? [`${server.url} ${model.name}`] : this.devicesOf(spec);
    const isShared = devices[0] === 'cpu' && devices.length > 1;
    const share = Math.max(1, Math.floor(availableParallelism() / devices.length));
    const threads = isShared ? share : undefined;
    const heeded = { onnx: precision, torch: precision, vllm, server }[engine];

    const hostOn = (names: string[]): Host => {
      const key = JSON.stringify([role, model.name, model.revision, engine, names, heeded, threads, owner]);
      const own = names.map((name) => (name.startsWith('cpu') ? 'cpu' : name));
      const placed = { ...spec, device: own[0], devices: own };
      const host = this.hosts.get(key)?.host ?? this.createHost(role, placed, threads);
      this.hosts.set(key, { host, owner });
      return host;
    };
    return new Map(replicasOf(spec, devices).flatMap((names) => names.map((name) => [name, hostOn(names)])));
  }

  private callerOf(listener: Listener): Caller & Listener {
    const signal = AbortSignal.any([this.closing.signal, ...(listener.signal ? [listener.signal] : [])]);
    setMaxListeners(Infinity, signal);
    return { ...listener, signal };
  }
}

function onlySamples(call: string): InputError {
  return new InputError(
    `A server cannot ${call}. Set \`engine: torch\`, and name the server as the \`sampler\`.`,
  );
}
