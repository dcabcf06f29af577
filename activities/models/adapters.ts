/** A run's LoRA adapters on their way between the store and the engines. None is ever held whole in memory. */
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { artifactsOf, putCheckpoint, type Save } from '../../artifacts/checkpoints.js';
import { openStore, type ArtifactFolder } from '../../artifacts/store.js';
import { appendValues } from '../../engines/adapter-files.js';
import type { AdapterFile, Trainer } from '../../engines/engine.js';
import { convertAdapter } from '../../engines/peft-adapter.js';
import { inTemporaryFolder } from '../../system/temporary-folder.js';
import { adaptedProjections, initialWeights, type AdapterShape } from '../../methods/adapter.js';
import type { Checkpoint, Update } from '../../methods/outputs.js';
import { deriveSeed, randomStream } from '../../methods/random.js';
import { studentOf, type Experiment } from '../../spec/experiment.js';
import type { PinnedAdapter, Pins } from '../../spec/pins.js';
import type { ModelCache } from './cache.js';
import { PolicyTrainer, type ModelContext, type RoundToTrain } from './trainer.js';

interface RunSettings {
  experiment: Experiment;
  pins: Pins;
}

export function adapterShapeOf(
  experiment: Experiment,
  pins: Pick<Pins, 'policies'>,
  policy: string,
): AdapterShape {
  const { adapter } = pins.policies[studentOf(experiment, policy)];
  if (adapter) return { projections: adapter.projections, rank: adapter.rank, scale: adapter.scale };
  const { lora } = experiment.policies[policy].training;
  const { rank, alpha = rank } = lora;
  return {
    projections: adaptedProjections(pins.policies[policy].projections, lora),
    rank,
    scale: alpha / rank,
  };
}

export function importedAdapter(adapter: PinnedAdapter, store: ArtifactFolder): Promise<Checkpoint> {
  return inTemporaryFolder(async (folder) => {
    await convertAdapter(adapter, join(folder, 'adapter'));
    return putCheckpoint(store, join(folder, 'adapter'));
  });
}

/** Policies on one model start alike, unless they ask for noise. */
export function freshAdapter(
  { experiment, pins }: RunSettings,
  policy: string,
  store: ArtifactFolder,
): Promise<Checkpoint> {
  const { noise } = experiment.policies[policy].training.lora;
  const random = randomStream(deriveSeed(experiment.seed, 'adapter', noise > 0 ? policy : ''));
  const shape = adapterShapeOf(experiment, pins, policy);
  return inTemporaryFolder(async (folder) => {
    const file = join(folder, 'adapter');
    for (const projection of shape.projections) {
      appendValues(file, initialWeights({ ...shape, projections: [projection] }, random, noise));
      await setImmediate();
    }
    return putCheckpoint(store, file);
  });
}

/** The policy's adapter as the phase began. Its file lasts until `work` ends. */
export async function useAdapter<T>(
  context: ModelContext,
  cache: ModelCache,
  policy: string,
  work: (adapter: AdapterFile) => Promise<T>,
): Promise<T> {
  const { weights } = context.checkpoints[policy];
  const shape = adapterShapeOf(context.experiment, context.pins, policy);
  const { checkpoints: store } = await openStore(context.checkpointStore);
  return cache.copies.use(store, [weights], (files) =>
    work({ ...shape, digest: weights, file: files[weights] }),
  );
}

/** An adapter is restored for each update, and saved and published to the store after it, so any worker can take the next. */
export class AdapterTrainer extends PolicyTrainer {
  save(): Promise<Save> {
    const checkpoint = this.checkpoints[this.policy];
    return Promise.resolve({ artifacts: artifactsOf(checkpoint), bytes: checkpoint.bytes });
  }

  protected get key(): string {
    return this.checkpoints[this.policy].weights;
  }

  protected async advance(round: RoundToTrain): Promise<Update> {
    const { checkpoints: store } = await openStore(this.context.checkpointStore);
    const before = this.checkpoints[this.policy];
    const teachers = Object.keys(this.momenta);
    return this.cache.copies.inDraftFolder(async (folder) => {
      const [weights, moments] = [join(folder, 'weights'), join(folder, 'moments')];
      const fileOf = (teacher: string): string => join(folder, `teacher-${teacher}`);
      const { steps } = await this.restored(store, async (trainer) => {
        const made = await this.train(trainer, round);
        const key = String(round.round);
        if (round.isSampled) await this.probe(trainer, key);
        for (const teacher of [null, ...teachers]) {
          await trainer.publish({
            key,
            teacher,
            precision: 'float32',
            out: teacher ? fileOf(teacher) : weights,
          });
        }
        await trainer.save({ key, out: moments });
        return made;
      });

      const hasMoved = steps.some(({ skipped }) => skipped === null);
      const checkpoints = { [this.policy]: hasMoved ? await this.put(store, weights, moments) : before };
      for (const teacher of teachers) checkpoints[teacher] = await this.put(store, fileOf(teacher));
      const needed = artifactsOf(checkpoints[this.policy]).concat(this.samplesAhead ? before.weights : []);
      for (const id of artifactsOf(before)) if (!needed.includes(id)) await this.cache.copies.drop(store, id);
      return { checkpoints, steps };
    });
  }

  /** The files are fetched first, so that no device waits for them. */
  private restored<T>(store: ArtifactFolder, work: (trainer: Trainer) => Promise<T>): Promise<T> {
    const shape = adapterShapeOf(this.context.experiment, this.context.pins, this.policy);
    const ids = Object.values(this.checkpoints).flatMap((own) => artifactsOf({ ...own, previous: null }));
    return this.cache.copies.use(store, ids, (files) => {
      const adapterOf = (name: string): AdapterFile => {
        const { weights } = this.checkpoints[name];
        return { ...shape, digest: weights, file: files[weights] };
      };
      const { optimiser } = this.checkpoints[this.policy];
      return this.engine().withTrainer(async (trainer) => {
        await trainer.restore({
          key: this.key,
          adapter: adapterOf(this.policy),
          moments: optimiser && files[optimiser],
          teachers: Object.fromEntries(Object.keys(this.momenta).map((name) => [name, adapterOf(name)])),
        });
        return work(trainer);
      });
    });
  }

  private async put(store: ArtifactFolder, weights: string, moments?: string): Promise<Checkpoint> {
    const checkpoint = await putCheckpoint(store, weights, moments);
    await this.cache.copies.adopt(store, checkpoint.weights, weights);
    if (moments && checkpoint.optimiser) await this.cache.copies.adopt(store, checkpoint.optimiser, moments);
    return checkpoint;
  }
}
