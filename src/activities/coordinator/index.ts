/** The activities that touch the database. They run only in the process that hosts the workspace. */
import type { ArtifactAddress } from '../../artifacts/store.js';
import type { PhaseKey } from '../../db/phases.js';
import { withSortedErrors } from '../failures.js';
import type { PhasePlan, Receipt, Shard } from '../job.js';
import { closePhase } from './close-phase.js';
import type { Home } from './home.js';
import { openPhase } from './open-phase.js';
import { record } from './record.js';
import { repair } from './repair.js';

export interface Coordinator {
  openPhase(runId: number): Promise<PhasePlan | null>;
  record(shard: Shard, receipt: Receipt): Promise<string>;
  closePhase(phase: PhaseKey): Promise<void>;
  repair(phase: PhaseKey, damaged: ArtifactAddress): Promise<void>;
}

/** Temporal tells nobody of a local activity's retries, and the database may be what failed. Hence `onSetback`. */
export function createCoordinator(home: Home, onSetback?: (cause: string) => void): Coordinator {
  return {
    openPhase: withSortedErrors((runId) => openPhase(home, runId), onSetback),
    record: withSortedErrors((shard, receipt) => record(home, shard, receipt), onSetback),
    closePhase: withSortedErrors((phase) => closePhase(home, phase), onSetback),
    repair: withSortedErrors((phase, damaged) => repair(home, phase, damaged), onSetback),
  };
}
