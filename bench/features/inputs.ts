/** What the entries work on, at one size. Each input is made when it is first asked for, and has a folder of its own. */
import { cpSync, createWriteStream, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import Database from 'better-sqlite3';
import { stringify } from 'yaml';
import { inChunks } from '../../cli/output/rows.js';
import type { Db } from '../../db/connection.js';
import { saveSweep } from '../../db/sweeps.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { overlay } from '../../spec/overrides.js';
import { PROBLEMS, TINY_EXPERIMENT } from '../../test/support/project.js';
import { advanceSyntheticRun, startSyntheticRun } from '../../test/support/synthetic-run.js';
import { writeTinyModel } from '../../test/support/tiny-model.js';
import { wordProblem } from './rows.js';
import { cohort, type Timing } from './timing.js';

export interface Size {
  usual: number;
  unit: string;
}

export const SIZES = {
  data: { usual: 50_000, unit: 'rows' },
  history: { usual: 20_000, unit: 'rollouts' },
  sweep: { usual: 10, unit: 'runs' },
  round: { usual: 4, unit: 'problems a round' },
  questions: { usual: 50, unit: 'questions' },
  model: { usual: 300_000, unit: 'weights' },
} satisfies Record<string, Size>;

export const TRAINED_ROUNDS = 6;

const HISTORY = { problems: 32, rolloutsPerProblem: 16, pool: 1024, roundsPerCommit: 50 };
const SWEEP = { seeds: 5, rounds: 20 };
/** A tiny model has this many weights for each dimension of its attention heads. */
const WEIGHTS_PER_HEAD_DIMENSION = 768;

export class Inputs {
  private readonly made = new Map<string, Promise<unknown>>();

  /** `factor` multiplies every usual size. */
  constructor(
    readonly folder: string,
    private readonly factor: number,
  ) {
    mkdirSync(folder, { recursive: true });
  }

  count({ usual }: Size): number {
    return Math.ceil(usual * this.factor);
  }

  once<T>(key: string, make: () => T | Promise<T>): Promise<T> {
    if (!this.made.has(key)) this.made.set(key, Promise.resolve().then(make));
    return this.made.get(key) as Promise<T>;
  }

  newFolder(): string {
    return mkdtempSync(join(this.folder, 'input-'));
  }

  /** For an entry that changes its input. */
  copyOf(folder: string): string {
    const copy = this.newFolder();
    cpSync(folder, copy, { recursive: true });
    return copy;
  }

  /** Two tiny models, their problems, questions to answer, and experiment.yaml with `changes` laid over it. */
  async project(changes: object = {}): Promise<string> {
    const folder = this.newFolder();
    writeTinyModel(join(folder, 'a'), { seed: 1 });
    writeTinyModel(join(folder, 'b'), { seed: 2, architecture: 'qwen3' });
    const problems = this.count(SIZES.round);
    const sumAt = (index: number): object => {
      const { problem, answer } = PROBLEMS[index % PROBLEMS.length];
      return { problem: `${index}. ${problem}`, answer };
    };
    await writeRows(join(folder, 'train.jsonl'), TRAINED_ROUNDS * problems, sumAt);
    await writeRows(join(folder, 'questions.jsonl'), this.count(SIZES.questions), (at) => sumAt(10_000 + at));
    const usual = { rounds: TRAINED_ROUNDS, guard: 'off', sampling: { problems, shardSize: null } };
    writeFileSync(join(folder, 'experiment.yaml'), stringify(overlay(TINY_EXPERIMENT, usual, changes)));
    return folder;
  }

  /** A project whose train.jsonl is large, and has not been read. */
  async unreadData(): Promise<string> {
    const folder = await this.project({ method: 'grpo', policies: { b: null } });
    await writeRows(join(folder, 'train.jsonl'), this.count(SIZES.data), (at) => wordProblem(folder, at));
    return folder;
  }

  /** The same, after `cohort plan` has read it. */
  plannedData(): Promise<{ folder: string; timing: Timing }> {
    return this.once('data', async () => {
      const folder = await this.unreadData();
      return { folder, timing: await cohort(folder, 'plan', 'experiment.yaml') };
    });
  }

  /** A project with the completed run `tiny`. `roundEnds` are in seconds from the command's start, from round 1. */
  trained(engine = 'onnx'): Promise<{ folder: string; timing: Timing; roundEnds: number[] }> {
    return this.once(`trained on ${engine}`, async () => {
      const folder = await this.project({ policies: { a: { engine }, b: { engine } } });
      const startedAt = Date.now();
      const timing = await cohort(folder, 'run');
      const closed = "SELECT closed_at FROM phases WHERE split = 'train' AND round > 0 ORDER BY round";
      const times = withDatabase(folder, (db) => db.prepare<[], string>(closed).pluck().all());
      return { folder, timing, roundEnds: times.map((time) => (Date.parse(time) - startedAt) / 1000) };
    });
  }

  /** A project with one round of the run `tiny`, whose only model is larger. */
  trainedLargerModel(): Promise<string> {
    return this.once('larger model', async () => {
      const sampling = { problems: 1, group: 2 };
      const changes = { method: 'grpo', rounds: 1, policies: { b: null }, data: { eval: null }, sampling };
      const folder = await this.project(changes);
      const headSize = 2 * Math.ceil(this.count(SIZES.model) / WEIGHTS_PER_HEAD_DIMENSION / 2);
      writeTinyModel(join(folder, 'a'), { config: { head_dim: headSize } });
      await cohort(folder, 'run');
      return folder;
    });
  }

  /** The synthetic run `long`, which collapses at three quarters of its length, and before it the run `short`. */
  history(): Promise<{ folder: string; rounds: number }> {
    return this.once('history', () => {
      const { problems, rolloutsPerProblem, pool, roundsPerCommit } = HISTORY;
      const rounds = Math.ceil(this.count(SIZES.history) / (problems * rolloutsPerProblem));
      const collapse = Math.round(0.75 * rounds);
      const folder = this.newFolder();
      fill(folder, (db) => {
        advanceSyntheticRun(db, startSyntheticRun(db, { name: 'short', rounds: 2 }));
        let run = startSyntheticRun(db, { name: 'long', rounds, problems, pool });
        while (run.status === 'running')
          run = advanceSyntheticRun(db, run, { until: run.roundsDone + roundsPerCommit, collapse });
        // Only a run whose problems and artifacts have hashes can be packed.
        db.$client.exec(`
          UPDATE runs SET pins = json_set(pins, '$.data.train', name, '$.data.held-out', name);
          UPDATE results SET artifact = hex(zeroblob(32));
          UPDATE checkpoints SET weights = hex(zeroblob(32)), pruned = 1`);
      });
      return { folder, rounds };
    });
  }

  /** The synthetic sweep `grid`. Its rounds are small, since what reads a sweep reads no rollouts. */
  sweep(): Promise<string> {
    return this.once('sweep', () => {
      const folder = this.newFolder();
      fill(folder, (db) => {
        const { id: sweepId } = saveSweep(db, { name: 'grid', concurrency: 1 });
        for (let at = 0; at < this.count(SIZES.sweep); at++) {
          const [arm, seed] = [Math.floor(at / SWEEP.seeds) + 1, (at % SWEEP.seeds) + 1];
          const run = startSyntheticRun(db, {
            name: `grid-${arm}-seed${seed}`,
            rounds: SWEEP.rounds,
            problems: 1,
            settings: { seed, sampling: { temperature: 0.5 + arm / 1000 } },
            row: { sweepId, variant: `arm-${arm}` },
          });
          advanceSyntheticRun(db, run);
        }
      });
      return folder;
    });
  }
}

/** Opens the folder's workspace, or makes it. */
export function fill(folder: string, write: (db: Db) => void): void {
  const { db } = openOrCreateWorkspace(join(folder, '.cohort'));
  write(db);
  db.$client.close();
}

export function withDatabase<T>(folder: string, use: (db: Database.Database) => T): T {
  const db = new Database(join(folder, '.cohort', 'cohort.db'));
  try {
    return use(db);
  } finally {
    db.close();
  }
}

export async function writeRows(
  file: string,
  count: number,
  rowAt: (index: number) => object,
): Promise<void> {
  function* lines(): Generator<string> {
    for (let index = 0; index < count; index++) yield `${JSON.stringify(rowAt(index))}\n`;
  }
  await pipeline(inChunks(lines()), createWriteStream(file));
}
