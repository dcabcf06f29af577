/** The activities that touch the database. They run only in the process that hosts the workspace. */
import { joinSave, type Save } from '../../artifacts/checkpoints.js';
import { openStore, type ArtifactAddress, type StoreAddress } from '../../artifacts/store.js';
import { noteEvent, type NewEvent } from '../../db/events.js';
import type { PhaseKey } from '../../db/phases.js';
import { withSortedErrors } from '../failures.js';
import type { TrainerJob, TrainerReceipt, Job, LostTrainer, OpenPhase, Receipt, Shard } from '../job.js';
import { closePhase } from './close-phase.js';
import { giveUpSaving, recordLostTrainer, planTrainerJobs, recordTrainerJob } from './trainers.js';
import type { Home } from './home.js';
import { runAndRecord } from './light-shard.js';
import { openPhase } from './open-phase.js';
import { record } from './record.js';
import { repair } from './repair.js';

export interface Coordinator {
  openPhase(runId: number): Promise<OpenPhase | null>;
  record(shard: Shard, receipt: Receipt): Promise<string>;
  runAndRecord(job: Job): Promise<string>;
  closePhase(phase: PhaseKey): Promise<void>;
  repair(phase: PhaseKey, damaged: ArtifactAddress): Promise<void>;
  planTrainerJobs(runId: number, stopping: boolean): Promise<TrainerJob[]>;
  recordTrainerJob(job: TrainerJob, receipt: TrainerReceipt): Promise<void>;
  recordLostTrainer(runId: number, lost: LostTrainer): Promise<void>;
  giveUpSaving(runId: number, cause: string): Promise<void>;
  joinSave(store: StoreAddress, parts: Save[]): Promise<Save>;
  note(event: NewEvent): Promise<boolean>;
}

/** Temporal tells nobody of a local activity's retries, and the database may be what failed. Hence `onSetback`. */
export function createCoordinator(home: Home, onSetback?: (cause: string) => void): Coordinator {
  const atHome = <Args extends unknown[], Result>(
    activity: (home: Home, ...args: Args) => Result | Promise<Result>,
  ): ((...args: Args) => Promise<Result>) =>
    withSortedErrors(async (...args: Args) => activity(home, ...args), onSetback);
  return {
    openPhase: atHome(openPhase),
    record: atHome(record),
    runAndRecord: atHome(runAndRecord),
    closePhase: atHome(closePhase),
    repair: atHome(repair),
    planTrainerJobs: atHome(planTrainerJobs),
    recordTrainerJob: atHome(recordTrainerJob),
    recordLostTrainer: atHome(recordLostTrainer),
    giveUpSaving: atHome(giveUpSaving),
    joinSave: atHome(async (_, store, parts) => joinSave((await openStore(store)).checkpoints, parts)),
    note: atHome(({ db }, event) => noteEvent(db, event)),
  };
}
