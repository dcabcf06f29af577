/** Hosts a workspace: keeps a Temporal server up and coordinates on it, beside rollbacks, notifications and tracking. */
import { identityOf, savePort } from '../../db/identity.js';
import { interruptRunning, recordHeartbeat } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import { notifyForUnfollowed } from '../notify.js';
import { clusterEndpoint, connectTo, type Link } from '../temporal/connection.js';
import { firstFreePort, likelyPorts, LOOPBACK } from '../temporal/ports.js';
import { temporalProgram } from '../temporal/program.js';
import { LocalServer, type Listening } from '../temporal/server.js';
import { WandbFeeds } from '../wandb.js';
import type { Workspace } from '../workspace.js';
import type { CoordinateOptions } from './coordinate.js';
import { rollBackWhenDue } from './rollback.js';

export type HostOptions = CoordinateOptions & Partial<Listening>;

const TRACK_MS = 250;
const HEARTBEAT_MS = 5000;

/** The caller holds the workspace's lock. Returns, with every process gone, once `signal` is aborted. */
export async function hostWorkspace(
  workspace: Workspace,
  options: HostOptions,
  signal: AbortSignal,
): Promise<void> {
  const { db } = workspace;
  const heartbeat = setInterval(() => ignoringFailure(() => recordHeartbeat(db)), HEARTBEAT_MS);
  const feeds = new WandbFeeds(workspace, options.reporter);
  const tracking = setInterval(() => ignoringFailure(() => feeds.startMissing()), TRACK_MS);
  const ending = new AbortController();
  const rollbacks = rollBackWhenDue(workspace, options.reporter, ending.signal);
  const notified = notifyForUnfollowed(workspace, options.reporter, ending.signal);
  try {
    const cluster = clusterEndpoint();
    if (cluster && (options.ip ?? options.port) !== undefined)
      throw new InputError(
        '--listen and --port are for a local Temporal server. Leave them out, or unset TEMPORAL_ADDRESS and TEMPORAL_PROFILE.',
      );
    if (cluster) {
      const { coordinate } = await import('./coordinate.js');
      await coordinate(workspace, await connectTo(cluster), options, signal);
    } else while (!signal.aborted) await coordinateLocally(workspace, options, signal);
  } finally {
    clearInterval(heartbeat);
    clearInterval(tracking);
    ending.abort();
    await rollbacks;
    ignoringFailure(() => interruptRunning(db));
    await feeds.stop();
    await notified;
  }
}

/** Lasts as long as the server does. One that dies is replaced by an empty one, at the cost of the shards in flight. */
async function coordinateLocally(
  workspace: Workspace,
  options: HostOptions,
  signal: AbortSignal,
): Promise<void> {
  const program = await temporalProgram(options.reporter);
  const server = new LocalServer(program, await whereToListen(workspace, options));
  let link: Link | undefined;
  try {
    // Temporal's libraries take nearly as long to load as its server to start, so they load meanwhile.
    const { coordinate } = await import('./coordinate.js');
    link = await server.connect();
    await coordinate(workspace, link, options, signal);
  } catch (error) {
    if (!link || link.isAlive()) throw error;
  } finally {
    if (link && !link.isAlive())
      options.reporter.say('The Temporal server died or fell silent. Starting another.');
    await server.stop();
  }
}

async function whereToListen({ db }: Workspace, { ip = LOOPBACK, port }: HostOptions): Promise<Listening> {
  const free = await firstFreePort(ip, port === undefined ? likelyPorts(identityOf(db).port) : [port]);
  if (free === null) {
    throw new InputError(
      `Nothing can listen on ${ip}:${port ?? 'any port'}. Choose another --listen or --port.`,
    );
  }
  savePort(db, free);
  return { ip, port: free };
}

/** For bookkeeping that a full disk may refuse, and that the next attempt or the next host makes good. */
function ignoringFailure(write: () => void): void {
  try {
    write();
  } catch {
    // Readers also judge a run by the age of its last heartbeat.
  }
}
