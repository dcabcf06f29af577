/** The `task` section: how a problem becomes a prompt, and how an answer is read and checked. */
import * as z from 'zod';

const exampleSchema = z.strictObject({ problem: z.string(), answer: z.string() });

const limitsSchema = z.strictObject({
  seconds: z.number().positive().max(600).default(2).describe('Processor time for each test input.'),
  mebibytes: z.int().min(128).max(1_048_576).default(1024).describe('Memory for each program.'),
});

/** Cohort sets these, or transformers would take them as its own options and not pass them to the template. */
const RESERVED_ARGUMENT =
  /^(?:messages|conversation|chat_template|add_generation_prompt|continue_final_message|strftime_now|tokenize|tokenizer_kwargs|padding|truncation|max_length|return_\w+)$/;

export const chatTemplateSchema = z
  .union([z.boolean(), z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]))], {
    error: 'It must be true, false, or a mapping of arguments such as { enable_thinking: false }.',
  })
  .superRefine((setting, context) => {
    const reserved = Object.keys(setting).find((name) => RESERVED_ARGUMENT.test(name));
    if (reserved) context.addIssue(`Cohort sets ${reserved} itself. Remove it.`);
  });

const MAX_LABELS = 1000;

/** YAML reads `1` and `true` as a number and a boolean, which here stand for their text. */
const labelsSchema = z
  .array(
    z.preprocess(
      (label) => (typeof label === 'number' || typeof label === 'boolean' ? String(label) : label),
      z.string({ error: 'A label must be text. Put it in quotes.' }).trim().min(1).max(200),
    ),
  )
  .min(2)
  .max(MAX_LABELS)
  .superRefine((labels, context) => {
    const repeated = labels.slice(0, MAX_LABELS).find((label, at) => labels.indexOf(label) < at);
    if (repeated !== undefined) context.addIssue(`It lists "${repeated}" twice. Remove one.`);
  });

export const REWARD_REFERENCE = /^(.+\.py):([\p{L}_][\p{L}\d_]*)$/u;

export const DEFAULT_MAX_TURNS = 8;

export const taskSchema = z.strictObject({
  kind: z
    .enum(['math', 'choice', 'label', 'code', 'custom'])
    .default('math')
    .describe('How answers are read and compared.'),
  labels: labelsSchema.optional().describe('For the `label` kind: the possible answers, from 2 to 1,000.'),
  system: z
    .string()
    .optional()
    .describe(
      "The system prompt, with any {column} filled in. By default it asks for the kind's usual answer.",
    ),
  template: z.string().optional().describe('The user message, with {problem} and any {column} filled in.'),
  rivalTemplate: z
    .string()
    .refine(
      (template) => template.includes('{problem}') && template.includes('{summary}'),
      'Put both {problem} and {summary} in it.',
    )
    .optional()
    .describe("A challenger's user message, with the usual one as {problem} and the rival's {summary}."),
  examples: z.array(exampleSchema).default([]).describe('Few-shot turns shown before each problem.'),
  chatTemplate: chatTemplateSchema
    .default(true)
    .describe(
      "False sends plain text, without the model's chat template. A mapping is the template's arguments.",
    ),
  format: z
    .enum(['plain', 'tags'])
    .default('plain')
    .describe('`tags` asks for a think block and an answer block.'),
  lastNumber: z.boolean().default(false).describe('Fall back on the last number of a rollout that ended.'),
  module: z.string().optional().describe('A JavaScript or TypeScript file that supplies parts of the task.'),
  reward: z
    .string()
    .regex(REWARD_REFERENCE, 'Write it as file.py:name.')
    .optional()
    .describe("A Python reward function with TRL's or verl's signature, or a list of them, as file.py:name."),
  python: z
    .string()
    .min(1)
    .optional()
    .describe(
      "The Python that runs your rewards, tools, stages and data modules, and the code kind's programs.",
    ),
  rewardWeights: z
    .array(z.number())
    .min(1)
    .optional()
    .describe('A weight for each function of `reward`, in order.'),
  tools: z
    .string()
    .min(1)
    .optional()
    .describe(
      'A TypeScript, JavaScript or Python file with a list `tools` for the policy to call, or FILE:LIST.',
    ),
  maxTurns: z
    .int()
    .min(1)
    .max(1000)
    .default(DEFAULT_MAX_TURNS)
    .describe('The most turns that the policy takes, with `tools` or `respond`.'),
  ungraded: z
    .enum(['skip', 'zero'])
    .default('skip')
    .describe('What a reward of null means: that the rollout is left out of training, or 0.'),
  timeout: z
    .number()
    .positive()
    .max(86_400)
    .default(120)
    .describe(
      'Seconds that a function of `module`, `reward`, `tools`, a custom stage or a data module may take.',
    ),
  sandbox: z
    .enum(['bubblewrap', 'none'])
    .default('bubblewrap')
    .describe("What confines the code kind's programs. With `none` they can do whatever you can."),
  limits: limitsSchema.prefault({}).describe("What each of the code kind's programs may use."),
  maxFailures: z
    .number()
    .min(0)
    .max(1)
    .default(0.1)
    .describe("The share of a shard's gradings that may fail."),
});

export type TaskSettings = z.output<typeof taskSchema>;
