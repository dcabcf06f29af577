/** Makes a testbed: tiny models with planted errors, their problems, and an experiment. docs/ablations.md describes it. */
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { stringify } from 'yaml';
import type { Run } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import { deriveSeed, randomStream } from '../../methods/random.js';
import { loadExperiment, nameAfter } from '../../spec/file/load.js';
import type { Reporter } from '../reporter.js';
import { exportCheckpoint } from '../runs/export.js';
import { launchRun } from '../runs/launch.js';
import type { Workspace } from '../workspace.js';
import { HIDDEN, writeBaseModel } from './base-model.js';
import { plantPolicies, type Dials, type PlantedPolicy } from './plant.js';
import {
  QUESTIONS,
  RIVAL_TEMPLATE,
  TESTBED_TASKS,
  textOf,
  type Question,
  type TestbedTask,
} from './tasks.js';

export interface TestbedChoice extends Dials {
  task: keyof typeof TESTBED_TASKS;
}

export interface Testbed {
  experiment: string;
  policies: PlantedPolicy[];
}

/** Inside the testbed until it is made. */
const PRETRAINING = 'pretraining';
const EXAMPLES_PER_ROUND = 800;
const TASK = { system: '', lastNumber: true };

/** Returns null if `train` did not bring the pretraining run to its end. */
export async function makeTestbed(
  out: string,
  choice: TestbedChoice,
  reporter: Reporter,
  train: (workspace: Workspace, run: Run) => Promise<Run>,
): Promise<Testbed | null> {
  const policies = plantPolicies(choice);
  const task = TESTBED_TASKS[choice.task];
  const scratch = resolve(out, PRETRAINING);
  if (existsSync(out) && readdirSync(out).length > 0)
    throw new InputError(`${out} is not empty. Name a new folder for the testbed.`);

  try {
    const loaded = loadExperiment(writePretraining(scratch, task, policies, choice.seed));
    const { workspace, run } = await launchRun(join(scratch, 'workspace'), loaded, {}, reporter);
    const trained = await train(workspace, run);
    if (trained.status === 'failed') throw new Error(`Pretraining failed. ${trained.reason}`);
    if (trained.status !== 'completed') return null;
    for (const { name: policy } of policies) {
      const model = { policy, round: trained.roundsDone, out: join(out, policy), merge: true };
      await exportCheckpoint(workspace, trained, model, reporter);
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  writeProblems(out, task);
  return { experiment: writeExperiment(out, choice, policies), policies };
}

/** One run of supervised training teaches all the policies, each from its own column of completions. */
function writePretraining(
  folder: string,
  task: TestbedTask,
  policies: PlantedPolicy[],
  seed: number,
): string {
  mkdirSync(folder, { recursive: true });
  writeBaseModel(join(folder, 'base'), task.words, seed);
  const random = randomStream(deriveSeed(seed, 'examples'));
  const rows = QUESTIONS.flatMap((question) =>
    Array.from({ length: task.examples }, () => {
      const example = task.example(question, random);
      const completions = policies.map((policy) => [policy.name, example.complete(policy)] as const);
      return { problem: example.problem, answer: task.gold(question), ...Object.fromEntries(completions) };
    }),
  );
  writeLines(join(folder, 'examples.jsonl'), rows);

  const stages = policies.flatMap(({ name }) => [
    [`${name}-examples`, { do: 'generate', policy: name, from: 'data', completion: `{${name}}` }],
    [`${name}-advantages`, { do: 'imitate', rollouts: `${name}-examples` }],
    [`${name}-update`, { do: 'update', advantages: [`${name}-advantages`] }],
  ]);
  const experiment = {
    seed,
    rounds: rows.length / EXAMPLES_PER_ROUND,
    stages: Object.fromEntries(stages) as object,
    policies: Object.fromEntries(policies.map(({ name }) => [name, { model: './base' }])),
    data: { train: { path: 'examples.jsonl' } },
    task: TASK,
    sampling: { problems: EXAMPLES_PER_ROUND, maxTokens: 3, shardSize: rows.length },
    training: { learningRate: 0.005, decay: 'linear', warmup: 0.05, steps: 50, lora: { rank: HIDDEN / 2 } },
    metrics: { encoder: 'none' },
    guard: 'off',
  };
  const file = join(folder, `${PRETRAINING}.yaml`);
  writeFileSync(file, stringify(experiment));
  return file;
}

/** Half the problems of each fact are held out. Pretraining has seen them. */
function writeProblems(folder: string, task: TestbedTask): void {
  const withParity = (parity: number): Question[] =>
    QUESTIONS.filter(({ digits }) => (digits[0] + digits[1]) % 2 === parity);
  const sets = { train: withParity(0), 'held-out': withParity(1) };
  for (const [name, questions] of Object.entries(sets)) {
    const rows = questions.map((question) => ({
      problem: textOf(question),
      answer: task.gold(question),
      topic: question.topic,
    }));
    writeLines(join(folder, `${name}.jsonl`), rows);
  }
}

function writeExperiment(folder: string, choice: TestbedChoice, policies: PlantedPolicy[]): string {
  const { method } = TESTBED_TASKS[choice.task];
  const notes = policies.map(
    ({ name, weakTopics }) => `# ${name} is weak on: ${weakTopics.join(' ') || 'no topic'}\n`,
  );
  const experiment = {
    name: nameAfter(resolve(folder)),
    method: policies.length === 1 && method !== 'gcpo' ? 'ttrl' : method,
    rounds: 18,
    policies: Object.fromEntries(policies.map(({ name }) => [name, { model: `./${name}` }])),
    data: { train: { path: 'train.jsonl' }, eval: { 'held-out': { path: 'held-out.jsonl' } } },
    task: { ...TASK, ...(method === 'agon' && { rivalTemplate: RIVAL_TEMPLATE }) },
    sampling: { problems: 40, group: 8, maxTokens: 3, shardSize: 2400 },
    training: { learningRate: 0.006, lora: { rank: HIDDEN / 2 } },
    evaluation: { samples: 2 },
    metrics: { encoder: 'none' },
  };
  const file = join(folder, 'experiment.yaml');
  writeFileSync(file, notes.join('') + stringify(experiment));
  return file;
}

function writeLines(file: string, rows: object[]): void {
  writeFileSync(file, rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
}
