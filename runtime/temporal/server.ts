/** A local Temporal server. It keeps nothing on disk, since the workspace's database is the truth. */
import type { Server } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { msToTs } from '@temporalio/common/time';
import { Child } from '../../system/child-process.js';
import { NonRetryableError } from '../../system/errors.js';
import { unlessLate } from '../wait.js';
import { connectTo, localEndpoint, type Link } from './connection.js';
import { forwardToLoopback, LOOPBACK } from './ports.js';

export interface Listening {
  ip: string;
  port: number;
}

/** Temporal's services call each other on loopback, so it can listen on no other address by itself. */
const OWN_ADDRESSES = [LOOPBACK, 'localhost', '0.0.0.0'];
const START_LIMIT_MS = 120_000;
const CLOSED_HISTORY_MS = 60_000;
const CALL_LIMIT_MS = 5000;
const CHECK_EVERY_MS = 2000;
/** Checks are counted, not timed, so that a machine that was suspended does not blame the server. */
const MAX_FAILED_CHECKS = 5;
const STDERR_KEPT = 1000;

const DYNAMIC_CONFIG = {
  // The defaults suit a fleet. These take a chain of activities from 12 to about 40 a second.
  'history.transferProcessorMaxPollRPS': 1000,
  'history.workflowIdReuseMinimalInterval': '0s',
  // The host's own shards then come back with the reply that schedules them, and skip the queue.
  'system.enableActivityEagerExecution': true,
  // One partition serves a queue at that rate, and a poll then needs no forwarding.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  // The server's own workers tidy a lasting database, and run schedules and child workflows. Cohort has none.
  'worker.perNamespaceWorkerCount': 0,
  'worker.taskQueueScannerEnabled': false,
  'worker.historyScannerEnabled': false,
  'system.enableParentClosePolicyWorker': false,
  // The nodes of an update all query its workflow.
  'history.maxBufferedQueryCount': 256,
  'frontend.enableServerVersionCheck': false,
  // These let the host drop closed histories, which would otherwise fill memory for a day.
  'system.namespaceMinRetentionLocal': '1s',
  'history.retentionTimerJitterDuration': '1s',
};

export class LocalServer {
  private readonly address: string;
  private readonly child: Child;
  private forwarder?: Server;

  constructor(
    private readonly program: string,
    private readonly listening: Listening,
  ) {
    const { ip, port } = listening;
    this.address = `${LOOPBACK}:${port}`;
    const settings = Object.entries(DYNAMIC_CONFIG).flatMap(([key, value]) => [
      '--dynamic-config-value',
      `${key}=${JSON.stringify(value)}`,
    ]);
    const args = [
      'server',
      'start-dev',
      '--headless',
      '--log-level',
      'error',
      '--ip',
      OWN_ADDRESSES.includes(ip) ? ip : LOOPBACK,
      '--port',
      `${port}`,
    ];
    this.child = new Child(program, [...args, ...settings], {
      stdio: ['ignore', 'ignore', 'pipe'],
      keptCharacters: STDERR_KEPT,
    });
  }

  /** Waits until it answers. If it never does, it is stopped. */
  async connect(): Promise<Link> {
    // A library that fails to load must not pass for a server that is not up yet.
    await import('./native.js');
    const deadline = Date.now() + START_LIMIT_MS;
    while (this.child.alive && Date.now() < deadline) {
      const link = await unlessLate(this.tryToConnect(), CALL_LIMIT_MS).catch(() => setTimeout(20, null));
      if (!link) continue;
      void this.stopOnceSilent(link);
      const { ip, port } = this.listening;
      if (OWN_ADDRESSES.includes(ip)) return link;
      this.forwarder = await forwardToLoopback(ip, port);
      return { ...link, address: `${ip}:${port}` };
    }
    const { error } = await this.child.kill();
    throw new NonRetryableError(
      `${this.program} did not start on ${this.address}. It said: ${error?.message ?? this.child.printed.trim()}`,
    );
  }

  async stop(): Promise<void> {
    this.forwarder?.close();
    await this.child.kill();
  }

  /** A server can freeze, or lose its database and live on. Its host then replaces it as it does a dead one. */
  private async stopOnceSilent({ connection, namespace }: Link): Promise<void> {
    const check = async (): Promise<unknown> => connection.workflowService.describeNamespace({ namespace });
    for (let failed = 0; failed < MAX_FAILED_CHECKS;) {
      await setTimeout(CHECK_EVERY_MS, undefined, { ref: false });
      if (!this.child.alive) return;
      const reply = await unlessLate(check(), CALL_LIMIT_MS).catch(() => null);
      failed = reply === null ? failed + 1 : 0;
    }
    await this.stop();
  }

  private async tryToConnect(): Promise<Link> {
    const link = await connectTo(localEndpoint(this.address));
    const config = { workflowExecutionRetentionTtl: msToTs(CLOSED_HISTORY_MS) };
    await link.connection.workflowService.updateNamespace({ namespace: link.namespace, config });
    return { ...link, isAlive: () => this.child.alive };
  }
}
