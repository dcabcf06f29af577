/** The host's work on a Temporal server that is up: the coordinator, a worker, and a workflow for each running run. */
import { setTimeout } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import { createCoordinator } from '../../activities/coordinator/index.js';
import { fingerprintOf } from '../../artifacts/ownership.js';
import { identityOf } from '../../db/identity.js';
import { dropTrainersOnHost } from '../../db/trainers.js';
import { packageFile } from '../../system/installation.js';
import { keyOf } from '../key.js';
import type { Reporter } from '../reporter.js';
import type { Link } from '../temporal/connection.js';
import { Encryption } from '../temporal/encryption.js';
import { waitUnlessAborted } from '../wait.js';
import type { Workspace } from '../workspace.js';
import { PendingActivities } from './pending.js';
import { Reconciler } from './reconciler.js';
import { startStageWorker } from './stage-worker.js';

export interface CoordinateOptions {
  reporter: Reporter;
  /** Called once the host takes work, with Temporal's address. */
  onReady?(address: string): void;
}

const RECONCILE_MS = 250;

/** Lasts until the signal, or the end of the link. */
export async function coordinate(
  workspace: Workspace,
  link: Link,
  options: CoordinateOptions,
  signal: AbortSignal,
): Promise<void> {
  const { connection, namespace } = link;
  // A copy of the workspace has the same id, and may share the cluster.
  const taskQueue = `cohort.workspace.${identityOf(workspace.db).id}.${fingerprintOf(workspace.root)}`;
  const encryption = new Encryption(keyOf(workspace));
  const { dataConverter, keyId } = encryption;
  const client = new Client({ connection, namespace, dataConverter });
  const pending = new PendingActivities(workspace.db, client, encryption);
  const worker = await startStageWorker(
    {
      connection,
      namespace,
      dataConverter,
      sinks: pending.sinks,
      taskQueue,
      workflowBundle: { codePath: packageFile('dist', 'workflows', 'bundle.js') },
      activities: createCoordinator(workspace, (cause) =>
        options.reporter.say(`Could not record progress, and will try again: ${cause}`),
      ),
      stickyQueueScheduleToStartTimeout: '2s',
    },
    { onProgress: options.reporter.onProgress },
  );
  const reconciler = new Reconciler(workspace.db, client, pending, { defaultQueue: taskQueue, keyId });
  let failure: Error | undefined;
  worker.stopped.catch((error: Error) => (failure = error));

  try {
    dropTrainersOnHost(workspace.db);
    options.onReady?.(link.address);
    while (!signal.aborted && link.isAlive()) {
      if (failure) throw failure;
      await reconciler.reconcile();
      await waitUnlessAborted(RECONCILE_MS, signal);
    }
  } finally {
    if (!failure) await endWorkflows(reconciler, link, options.reporter);
    await worker.stop();
    await connection.close().catch(() => undefined);
  }
}

async function endWorkflows(reconciler: Reconciler, link: Link, reporter: Reporter): Promise<void> {
  for (let turn = 0; link.isAlive() && (await reconciler.endAll()); turn++) {
    if (turn === 0) reporter.say('Saving the weights before stopping.');
    await setTimeout(RECONCILE_MS);
  }
}
