/** Walks one phase's graph. A shard starts as soon as the parts that it reads are recorded, whatever else is running. */
import { CancellationScope, condition, workflowInfo } from '@temporalio/workflow';
import type { LostTrainer, Part, PhasePlan, PlannedStep, Range } from '../activities/job.js';
import { spansNodes, updateOnNodes } from './nodes.js';
import { coordinator, lostTrainerIn, performShard, type RunInput } from './proxies.js';

/** Far below Temporal's limits of 51,200 events and 50 MB, so that the shards in flight still fit. */
const MAX_HISTORY_EVENTS = 4000;
const MAX_HISTORY_BYTES = 10e6;

/** Its artifact is null until it is recorded. */
type Output = Range & { artifact: string | null };

export function historyIsLong(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength > MAX_HISTORY_EVENTS || historySize > MAX_HISTORY_BYTES;
}

export class Walk {
  /** By policy. After one is lost no shard starts, and those in flight finish. */
  readonly lostTrainers = new Map<string, LostTrainer>();
  /** Once full weights have begun to change, there is nothing to save until the phase is closed. */
  changesFullWeights: boolean;
  private hasFailedToSave = false;
  private readonly outputs: Map<string, Output[]>;

  /** No update starts until `saved` is true. */
  constructor(
    private readonly plan: PhasePlan,
    private readonly input: RunInput,
    private readonly saved: Promise<boolean>,
  ) {
    this.outputs = new Map(Object.entries(plan.given));
    for (const { name, shards, recorded } of plan.steps) {
      this.outputs.set(
        name,
        shards.map((range, index) => ({ ...range, artifact: recorded[index] })),
      );
    }
    this.changesFullWeights = plan.steps.some(
      (step) => updatesFullWeights(step) && !step.recorded.includes(null),
    );
  }

  /** Returns false if it stopped early, after a trainer or a save was lost, or because the workflow must continue as new. */
  async run(): Promise<boolean> {
    const scope = new CancellationScope();
    const running: Promise<void>[] = [];
    try {
      await scope.run(() => {
        for (const step of this.plan.steps) {
          const waiting = [...step.shards.keys()].filter((index) => step.recorded[index] === null);
          const takers = Math.min(waiting.length, step.atOnce);
          running.push(...Array.from({ length: takers }, () => this.takeShards(step, waiting)));
        }
        return Promise.all(running);
      });
    } catch (error) {
      // A repair must not race with shards that are still being recorded.
      scope.cancel();
      await Promise.allSettled(running);
      throw error;
    }
    return [...this.outputs.values()].flat().every(isRecorded);
  }

  private async takeShards(planned: PlannedStep, waiting: number[]): Promise<void> {
    const { shards, recorded, atOnce, after, isLight, trainer, ...step } = planned;
    const isHalted = (): boolean => this.lostTrainers.size > 0 || this.hasFailedToSave || historyIsLong();
    const perform = step.writes === 'checkpoint' && spansNodes(planned) ? updateOnNodes : performShard;
    if (step.writes === 'checkpoint' && !(await this.saved)) this.hasFailedToSave = true;

    for (let index = waiting.shift(); index !== undefined; index = waiting.shift()) {
      const shard = { ...shards[index], phase: this.plan.phase, step, index };
      const reads = step.needs.map((need) => [need, overlapping(this.outputOf(need), shard)] as const);
      const awaited = [
        ...reads.flatMap(([, parts]) => parts),
        ...after.flatMap((name) => this.outputOf(name)),
      ];
      await condition(() => isHalted() || awaited.every(isRecorded));
      if (isHalted()) return;

      this.changesFullWeights ||= updatesFullWeights(planned);
      const inputs = Object.fromEntries(reads.map(([need, parts]) => [need, parts.filter(isRecorded)]));
      const job = { ...shard, inputs };
      try {
        this.outputOf(step.name)[index].artifact = isLight
          ? await coordinator.runAndRecord(job)
          : await coordinator.record(shard, await perform(job, trainer, this.input));
      } catch (error) {
        const lost = trainer && lostTrainerIn(error, trainer.policy);
        if (!lost) throw error;
        this.lostTrainers.set(lost.policy, lost);
      }
    }
  }

  private outputOf(name: string): Output[] {
    return this.outputs.get(name) ?? [];
  }
}

function updatesFullWeights({ trainer, writes }: PlannedStep): boolean {
  return trainer !== undefined && writes === 'checkpoint';
}

function isRecorded(output: Output): output is Part {
  return output.artifact !== null;
}

function overlapping(outputs: Output[], { from, to }: Range): Output[] {
  return outputs.filter((part) => part.from < to && part.to > from);
}
