/** From an experiment to a run that is ready for a host. A bad experiment leaves no workspace behind. */
import { rollbacksFrom } from '../../db/rollbacks.js';
import { findRun, runWithId, type Run } from '../../db/runs.js';
import { withNextRemedy, type LoadedExperiment } from '../../spec/file/load.js';
import { requireSameBuildAsHost } from '../lock.js';
import { inspect } from '../preflight/index.js';
import type { Reporter } from '../reporter.js';
import { openOrCreateWorkspace, workspaceExists, type Workspace } from '../workspace.js';
import { isHaltedByGuard } from './control.js';
import { createRun, requireFreeName } from './create.js';
import { resumeRun } from './resume.js';

/** With `resume`, a scheduler may repeat the same command until the run is complete, and once more after that. */
export async function launchRun(
  root: string,
  loaded: LoadedExperiment,
  { name: given, resume }: { name?: string; resume?: boolean },
  reporter: Reporter,
): Promise<{ workspace: Workspace; run: Run }> {
  requireSameBuildAsHost(root);
  const name = resume ? (given ?? loaded.experiment.name) : given;
  const existing = workspaceExists(root) ? openOrCreateWorkspace(root) : null;
  const earlier = existing && resume && name !== undefined ? findRun(existing.db, name) : undefined;
  if (existing && earlier) {
    const [, ...forks] = rollbacksFrom(existing.db, earlier.id);
    const latest = forks.at(-1) ?? earlier;
    if (isHaltedByGuard(latest)) {
      reporter.say(
        `The guard has halted ${latest.name}. To train on in spite of it: cohort resume ${latest.name}`,
      );
      return { workspace: existing, run: latest };
    }
    const remedied = forks.reduce((before: LoadedExperiment) => withNextRemedy(before), loaded);
    await resumeRun(existing, latest, { ...remedied, fromFile: true }, reporter);
    return { workspace: existing, run: runWithId(existing.db, latest.id) };
  }

  if (existing) requireFreeName(existing.db, name);
  const inspection = await inspect(loaded, { reporter });
  const workspace = existing ?? openOrCreateWorkspace(root);
  return { workspace, run: await createRun(workspace, inspection, { name }, reporter) };
}
