/** The experiment as it is written, and as the rest of cohort sees it once every default is filled in. */
import * as z from 'zod';
import { DEFAULT_ENCODER } from '../stages/embed.js';
import { sourceSchema } from './data.js';
import { mixSchema, type TrainingSource } from './mix.js';
import { nameSchema, runNameSchema, TRAIN } from './names.js';
import { overridesOf } from './overrides.js';
import { deviceSchema, placementSchema, type Placement } from './placement.js';
import {
  decodingSchema,
  policySamplingSchema,
  samplingSchema,
  type Decoding,
  type PolicySampling,
  type Sampling,
} from './sampling.js';
import { graphSchema, type Graph } from './stages.js';
import { taskSchema, type TaskSettings } from './task.js';
import { trainingSchema, type Training } from './training.js';

/** A save of a 3B model takes about as long as a round, so this keeps saving near 4% of a run. */
export const DEFAULT_SAVE_EVERY = 25;

export const MAX_ROUNDS = 10_000_000;
const MAX_NODES = 64;
const MAX_REMEDIES = 10;
const MAX_COMMAND_CHARACTERS = 10_000;

const writtenTrainingSchema = overridesOf(
  trainingSchema.extend({
    epsilon: trainingSchema.shape.epsilon.describe(
      "AdamW's ε, up to 1e-4. TRL's `epsilon` is `clipLow` and `clipHigh`.",
    ),
    adamEpsilon: z.number().positive().optional().describe("In place of `epsilon`: AdamW's ε, of any size."),
  }),
);

const policySchema = placementSchema.extend({
  model: z.string().min(1).describe('A name on the Hugging Face hub, or a folder.'),
  revision: z
    .string()
    .min(1)
    .optional()
    .describe('A branch, tag or commit; the same as `model: NAME@REVISION`.'),
  adapter: z.string().min(1).optional().describe('A folder with a PEFT adapter of the model, to start from.'),
  frozen: z.boolean().default(false).describe('It votes, referees or rewrites, but does not learn.'),
  follows: z.string().optional().describe("Makes it a frozen moving average of this policy's weights."),
  momentum: z
    .number()
    .min(0)
    .max(1)
    .default(0.99)
    .describe('The share of its own weights that an EMA teacher keeps.'),
  sampler: z
    .preprocess(
      (value) => (typeof value === 'string' ? { engine: value } : value),
      overridesOf(placementSchema),
    )
    .optional()
    .describe('Another engine, device, precision or server for sampling.'),
  queue: nameSchema.optional().describe('Run its stages on the workers of this queue.'),
  nodes: z.int().min(1).max(MAX_NODES).optional().meta({
    description: 'An update takes all the devices of so many workers of its queue.',
    default: 1,
  }),
  sampling: overridesOf(policySamplingSchema).optional().describe('Its own sampling settings.'),
  training: writtenTrainingSchema.optional().describe('Its own training settings.'),
});

const evalSetSchema = sourceSchema.extend({
  holdout: z.literal(true).optional().describe('Use the problems that `data.train.holdout` set aside.'),
  samples: z.int().min(1).max(1024).optional().describe('Rollouts for each problem of this set.'),
  task: overridesOf(taskSchema).optional().describe('Its own task settings. Another `kind` starts afresh.'),
  sampling: overridesOf(decodingSchema).optional().describe('Its own sampling settings.'),
});

const evaluationSchema = z.strictObject({
  every: z
    .int()
    .min(1)
    .optional()
    .describe('Evaluate every so many rounds, as well as at the start and the end.'),
  skipStart: z
    .boolean()
    .default(false)
    .describe('Do not evaluate at the start, as when another run has scored the same models.'),
  best: z
    .string()
    .optional()
    .describe(
      'The metric whose highest value makes a round the best. By default `eval/mean/pass@1`, or else the mean reward.',
    ),
  patience: z
    .int()
    .min(1)
    .optional()
    .describe('Complete the run after this many evaluations in which no policy has a new best.'),
  samples: z.int().min(1).max(1024).default(1).describe('Rollouts for each problem.'),
  diversity: z
    .boolean()
    .default(false)
    .describe("Also measure how the rollouts' texts differ, as training does."),
  policies: z.array(z.string()).min(1).optional().describe('Whom to evaluate. By default, those that learn.'),
  sampling: overridesOf(decodingSchema).optional().describe('Sampling settings for every evaluation set.'),
});

const metricsSchema = z.strictObject({
  encoder: z
    .string()
    .default(DEFAULT_ENCODER)
    .describe('Embeds rollouts for the diversity metrics; or `none`.'),
  device: deviceSchema.default('cpu').describe('Where encoders run.'),
  tensorboard: z.string().optional().describe('A folder to stream metrics to, as TensorBoard files.'),
  wandb: z
    .strictObject({
      project: z.string().min(1).describe('The project to log to.'),
      entity: z.string().min(1).optional().describe("Its team or user. By default, the key's own."),
    })
    .optional()
    .describe('Also send metrics to Weights & Biases.'),
});

const storageSchema = z.strictObject({
  artifacts: z
    .string()
    .optional()
    .describe('A shared folder or s3://bucket/prefix. By default, the workspace.'),
  checkpointGigabytes: z
    .number()
    .positive()
    .default(20)
    .describe(
      'Beyond this, older checkpoints are thinned. With full weights, by default four saves if that is more.',
    ),
  saveEvery: z
    .int()
    .min(1)
    .default(DEFAULT_SAVE_EVERY)
    .describe('Save full weights every so many rounds, and at the end. Adapters are saved every round.'),
});

const methodSchema = z.union([z.string(), z.looseObject({ name: z.string() })], {
  error: "Give a method's name, or { name: …, and its options }",
});

const remedySchema = z
  .record(z.string(), z.unknown())
  .refine((remedy) => Object.keys(remedy).length > 0, 'Give a setting, such as { sampling.problems: 128 }')
  .refine(
    (remedy) => !Object.keys(remedy).some((key) => /^(name|remedies|extends|notify)(\.|$)/.test(key)),
    'A remedy cannot set name, remedies, extends or notify. Remove that key',
  );

export const writtenSchema = z.strictObject({
  name: runNameSchema.describe("The name of its runs. By default, the file's."),
  description: z.string().optional().describe('A note on what the experiment is for.'),
  method: methodSchema
    .optional()
    .describe('A method by name, or with options as { name: co-rl, threshold: 0.5 }.'),
  stages: graphSchema.optional().describe('A graph written by hand, in place of a method.'),
  seed: z.int().min(0).default(1).describe('Every random choice derives from it.'),
  rounds: z
    .int()
    .min(0)
    .max(MAX_ROUNDS)
    .optional()
    .describe('How many rounds to train. With 0, a run only evaluates.'),
  epochs: z
    .number()
    .positive()
    .optional()
    .describe('In place of `rounds`: how many passes over the training problems.'),
  policies: z
    .record(nameSchema, policySchema)
    .describe('The models, by the names that stages and tables use.'),
  data: z
    .strictObject({
      train: sourceSchema
        .extend({ mix: mixSchema.optional().describe('Several sets by name, in place of the keys above.') })
        .describe('The problems to train on.'),
      eval: z.record(nameSchema, evalSetSchema).default({}).describe('Evaluation sets, by name.'),
      overlap: z
        .enum(['auto', 'drop', 'keep'])
        .default('auto')
        .describe(
          'Training problems that an evaluation set has too. `auto` drops them if a stage reads gold.',
        ),
    })
    .describe('Where the problems come from.'),
  task: overridesOf(taskSchema).optional().describe('How problems are posed, and answers read and checked.'),
  sampling: samplingSchema.prefault({}).describe('How many rollouts are drawn, and how.'),
  training: writtenTrainingSchema.optional().describe('The loss, the optimiser and the adapter.'),
  evaluation: evaluationSchema.prefault({}).describe('When and how the evaluation sets are scored.'),
  metrics: metricsSchema.prefault({}).describe('How diversity is measured, and where metrics also go.'),
  guard: z
    .enum(['warn', 'pause', 'stop', 'rollback', 'off'])
    .default('warn')
    .describe('What to do when a run collapses.'),
  remedies: z
    .array(remedySchema)
    .max(MAX_REMEDIES)
    .optional()
    .describe(
      'For `guard: rollback`: the settings to change at each rollback. By default, three lower rates.',
    ),
  notify: z
    .string()
    .min(1)
    .max(MAX_COMMAND_CHARACTERS)
    .optional()
    .describe(
      'A shell command to run when the run completes, fails, pauses or collapses. It gets JSON on stdin.',
    ),
  storage: storageSchema.prefault({}).describe('Where artifacts are kept, and how many.'),
});

export type Written = z.output<typeof writtenSchema>;
export type WrittenPolicy = Written['policies'][string];

export interface Policy {
  model: string;
  adapter?: string;
  frozen: boolean;
  follows?: { policy: string; momentum: number };
  queue?: string;
  nodes?: number;
  trainer: Placement;
  sampler: Placement;
  sampling: PolicySampling;
  training: Training;
}

export interface EvalSet {
  /** `holdout` stands for the problems set aside from the training source. */
  source: TrainingSource | { holdout: true; limit?: number };
  samples: number;
  task: TaskSettings;
  /** Lies over each policy's own settings. */
  sampling: Partial<Decoding>;
}

export interface Experiment extends Pick<
  Written,
  'name' | 'description' | 'seed' | 'metrics' | 'guard' | 'remedies' | 'notify' | 'storage'
> {
  rounds: number;
  /** Set until the training problems have been counted, and `rounds` means nothing meanwhile. No run stores it. */
  epochs?: number;
  /** For the record only: nothing that runs looks at it. `stages` for a graph written by hand. */
  method: string;
  stages: Graph;
  policies: Record<string, Policy>;
  data: { train: TrainingSource; eval: Record<string, EvalSet>; overlap: Written['data']['overlap'] };
  task: TaskSettings;
  sampling: Sampling;
  /** True when `sampling.shardSize` is only the default, so that shards on GPUs may be larger. */
  fitShards: boolean;
  training: Training;
  evaluation: Pick<Written['evaluation'], 'every' | 'skipStart' | 'best' | 'patience' | 'diversity'> & {
    stages: Graph;
  };
}

export function graphFor({ stages, evaluation }: Experiment, split: string): Graph {
  return split === TRAIN ? stages : evaluation.stages;
}

/** Those of the training problems and of each evaluation set. */
export function tasksOf({ task, data: { train, eval: sets } }: Experiment): TaskSettings[] {
  return [
    ...(train.mix ? [] : [task]),
    ...Object.values({ ...train.mix }).map((set) => set.task),
    ...Object.values(sets).map((set) => set.task),
  ];
}

/** The policy whose updates change this one's weights. */
export function studentOf({ policies }: Experiment, policy: string): string {
  return policies[policy].follows?.policy ?? policy;
}

/** For each policy that follows `student`, the share of its own weights that it keeps. */
export function momentaOf({ policies }: Experiment, student: string): Record<string, number> {
  const momenta = Object.entries(policies).flatMap(([name, { follows }]) =>
    follows?.policy === student ? [[name, follows.momentum] as const] : [],
  );
  return Object.fromEntries(momenta);
}
