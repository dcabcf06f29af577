/**
 * Full weights are too large to store every round. They stay in the trainer's ranks, under the round that made them,
 * and samplers read a model folder on the same machine.
 */
import { artifactsOf, getSave, putSave, type Save } from '../../artifacts/checkpoints.js';
import { openStore } from '../../artifacts/store.js';
import type { Checkpoints } from '../../db/checkpoints.js';
import type { Digests, ModelFolder, Trainer } from '../../engines/engine.js';
import type { Update, UpdateRecord } from '../../methods/outputs.js';
import { fastTemporaryFolder, inTemporaryFolder } from '../../system/temporary-folder.js';
import type { RebuildPlan } from '../job.js';
import { ownerOf, trainerOwnerOf, type Published } from './cache.js';
import { publishPrevious, savePrevious } from './previous-weights.js';
import { PolicyTrainer, type RoundToTrain } from './trainer.js';

/** How many of an update's tokens are scored afterwards, for a rebuild to compare itself with. */
const COMPARED_TOKENS = 128;
const VALUE_BYTES = { float32: 4, bfloat16: 2 };

/** By the name of the policy or teacher. */
type Folders = Record<string, ModelFolder>;

export class FullTrainer extends PolicyTrainer {
  private madeIn = this.checkpoints[this.policy].full?.madeIn ?? 0;
  /** How many hold the state here. It is the policy's own number, except during a rebuild. */
  private ranks = this.ranksFor();

  /** Each of several nodes saves the files of its own ranks. */
  async save(): Promise<Save> {
    const { checkpoints } = await openStore(this.context.checkpointStore);
    const node = this.context.meeting?.index ?? 0;
    return putSave(
      checkpoints,
      `${this.policy}-${this.key}${node > 0 ? `-node-${node}` : ''}`,
      async (out) => {
        await this.together(() => this.saveTo(out));
        if (node === 0) await savePrevious(this.context, this.cache, this.policy, out);
      },
    );
  }

  /** Writes the saved weights of the policy, or of one teacher, as a model folder. Returns their digest. */
  async export(name: string, out: string): Promise<string> {
    await this.restore(artifactsOf(this.checkpoints[name]));
    const request = { key: this.key, teacher: name === this.policy ? null : name, out };
    await this.engine().withTrainer((trainer) => trainer.publish({ ...request, precision: 'float32' }));
    return this.checkpoints[name].weights;
  }

  protected get key(): string {
    return String(this.madeIn);
  }

  protected async advance(round: RoundToTrain): Promise<Update> {
    await this.moveToRanks(round.ranks);
    return this.engine(this.ranks).withTrainer(async (trainer, ranks) => {
      const { microBatchTokens, samplerCorrection } = round.request;
      const { steps } = await this.train(trainer, round);
      const logProbs = await scoreFirstTokens(trainer, round);
      this.madeIn = round.round;
      const folders = round.isSampled ? await this.publish(trainer) : {};
      // The engine has been computing them meanwhile.
      const digests = await trainer.digests({ key: this.key });
      if (round.isSampled) await this.probe(trainer, this.key, digests.digest);
      const checkpoints = this.checkpointsOf(digests, {
        ranks,
        microBatchTokens,
        samplerCorrection,
        logProbs,
      });
      setDigests(folders, checkpoints);
      return { checkpoints, steps };
    });
  }

  protected override async beginRebuild({ madeIn, save, updates }: RebuildPlan): Promise<void> {
    this.madeIn = madeIn;
    if (!save) return;
    await this.restore(save);
    if (!this.samplesAhead) return;
    // The weights before the last update are sampled too. With more updates, one of them publishes those.
    if (updates.length === 0) await publishPrevious(this.context, this.cache, this.policy, save[0]);
    if (updates.length === 1) await this.publishHeld();
  }

  protected override endRebuild(): Promise<void> {
    return this.publishHeld();
  }

  private async publishHeld(): Promise<void> {
    await this.moveToRanks();
    await this.engine().withTrainer(async (trainer) => {
      setDigests(await this.publish(trainer), this.checkpoints);
      if (this.madeIn > 0) await this.probe(trainer, this.key, this.checkpoints[this.policy].weights);
    });
  }

  private restore([manifest]: string[]): Promise<void> {
    if (manifest === undefined) return this.restoreFrom(null);
    return inTemporaryFolder(async (folder) => {
      await getSave((await openStore(this.context.checkpointStore)).checkpoints, manifest, folder);
      await this.restoreFrom(folder);
    });
  }

  private async restoreFrom(save: string | null): Promise<void> {
    const request = { key: this.key, save, teachers: Object.keys(this.momenta) };
    const digests = await this.engine(this.ranks).withTrainer((trainer) => trainer.restore(request));
    Object.assign(this.checkpoints, this.checkpointsOf(digests));
  }

  private saveTo(out: string): Promise<void> {
    return this.engine(this.ranks).withTrainer((trainer) => trainer.save({ key: this.key, out }));
  }

  private async moveToRanks(wanted?: number): Promise<void> {
    if (this.ranks === this.ranksFor(wanted)) return;
    const { checkpoints } = await openStore(this.context.phase.store);
    await checkpoints.inDraftFolder(`${this.policy}-${this.key}`, async (folder) => {
      await this.saveTo(folder);
      await this.cache.engines.release(trainerOwnerOf(this.runKey, this.policy));
      this.ranks = this.ranksFor(wanted);
      await this.restoreFrom(folder);
    });
  }

  /** It does not wait for the digests. Until `setDigests`, each folder's path stands for its own. */
  private async publish(trainer: Trainer): Promise<Folders> {
    const folders: Folders = {};
    for (const name of Object.keys(this.checkpoints)) {
      const owner = ownerOf(this.runKey, name);
      const published: Published = { student: ownerOf(this.runKey, this.policy), madeIn: this.madeIn };
      await this.cache.publish(owner, published, { keepsPrevious: this.samplesAhead });
      if (this.madeIn === 0) continue;

      const { sampler } = this.context.experiment.policies[name];
      const teacher = name === this.policy ? null : name;
      const precision = sampler.precision === 'float32' ? 'float32' : 'bfloat16';
      const { parameters } = await this.engine(this.ranks).describe();
      const folder = fastTemporaryFolder(parameters * VALUE_BYTES[precision]);
      published.trained = folders[name] = { digest: folder, folder };
      await trainer.publish({ key: this.key, teacher, precision, out: folder });
    }
    return folders;
  }

  private checkpointsOf({ digest, teachers }: Digests, update?: UpdateRecord): Checkpoints {
    const checkpoints = Object.entries({ ...teachers, [this.policy]: digest }).map(([name, weights]) => {
      const full = { madeIn: this.madeIn, save: null, ...(name === this.policy && { update }) };
      return [name, { weights, optimiser: null, bytes: 0, full }] as const;
    });
    return Object.fromEntries(checkpoints);
  }

  /** One of several nodes always brings all its devices. */
  private ranksFor(wanted?: number): number {
    const ranks = this.context.meeting ? undefined : wanted;
    return this.cache.engines.devicesOf({ ...this.spec, ranks }).length;
  }
}

function setDigests(folders: Folders, checkpoints: Checkpoints): void {
  for (const [name, folder] of Object.entries(folders)) folder.digest = checkpoints[name].weights;
}

async function scoreFirstTokens(trainer: Trainer, { request, round }: RoundToTrain): Promise<number[]> {
  const first = request.batches.flatMap(({ sequences }) => sequences).at(0);
  if (first === undefined) return [];
  const { promptIds, tokenIds, images } = first;
  const sequences = [{ promptIds, tokenIds: tokenIds.slice(0, COMPARED_TOKENS), images }];
  const [logProbs] = await trainer.scoreHeld({ key: String(round), temperature: 1, sequences });
  return [...logProbs];
}
