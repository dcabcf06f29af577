/** Samples a group for each problem, and reads each rollout's answer. */
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { SampleRequest } from '../engines/engine.js';
import type { Gold, Problem, Prompt, Rollout, Turn } from '../methods/vocabulary.js';
import { InputError } from '../system/errors.js';
import type { Task } from '../tasks/task.js';
import { chooseLabels } from './choose-labels.js';
import { converse, type Conversation, type Unread } from './conversation.js';
import { defineStage, unusedIf } from './definition.js';
import { completionSetting, demonstrations } from './demonstrate.js';
import { GOLD, optional, problemsOf, rolloutsOf, STORED_ROLLOUTS } from './reads.js';
import { learnToolUse, withToolsShown, type ToolUse } from './tool-use.js';
import type { StageContext, Tools } from './tools.js';

/** A prompt and the seeds of its rollouts. A plain group has one; a group of challenges has one per draft. */
type Question = SampleRequest['prompts'][number] &
  Pick<Rollout, 'rival'> & { toolUse?: ToolUse; /** A label from the data. */ given?: number };

export const generate = defineStage({
  settings: z.strictObject({
    do: z.literal('generate'),
    policy: z
      .union([z.string(), z.strictObject({ rotate: z.array(z.string()).min(1).max(16) })], {
        error: "Give a policy's name, or { rotate: [a, b] } to take turns by round",
      })
      .describe('Who samples: a name, or { rotate: [a, b] } to take turns by round.'),
    problems: z
      .string()
      .optional()
      .describe('A stage that writes problems, to read in place of the original ones.'),
    rival: z.string().optional().describe("Drafts. Each rollout then reads one draft's summary."),
    opponent: z
      .enum(['paired', 'shared'])
      .default('paired')
      .describe('Whether each rollout reads its own draft, or the whole group reads the first.'),
    summaryCharacters: z.int().min(1).default(2000).describe("The cap on a draft's summary."),
    from: z
      .enum(['policy', 'data'])
      .default('policy')
      .describe("With `data`, nothing is sampled: each problem's one rollout is its completion in the data."),
    completion: completionSetting,
  }),
  reads: ({ problems, rival, from }) => ({
    problems: optional(problemsOf, problems),
    rival: optional(rolloutsOf, rival),
    gold: from === 'data' ? GOLD : undefined,
  }),
  writes: 'rollouts',
  uses: ['taskOf', 'sample', 'score', 'tokenizer', 'imagesOf'],
  policies: ({ policy }) => (typeof policy === 'string' ? [policy] : policy.rotate),
  unused: ({ rival, from }) => ({
    ...unusedIf(rival === undefined, ['opponent', 'summaryCharacters'], 'it has no rival'),
    ...unusedIf(from === 'policy', ['completion'], 'its rollouts are sampled'),
  }),
  check: ({ rival, from }) =>
    from === 'data' && rival !== undefined
      ? { key: 'rival', message: 'Completions from the data answer no draft. Remove `rival` or `from`.' }
      : undefined,

  async all(inputs, { opponent, summaryCharacters, from, completion }, tools) {
    const { taskOf, policy, sampling, seed, oneByOne } = tools;
    const questions = await oneByOne(
      inputs,
      async ({ problem, problems: shown = problem, rival: drafts, gold }): Promise<Question[]> => {
        const seeds = Array.from({ length: sampling.group }, (_, sample) =>
          seed(policy ?? '', problem.id, sample),
        );
        const task = taskOf(problem);
        const images = await tools.imagesOf(problem);
        const promptOf = async (summary?: string): Promise<Prompt> => {
          const prompt = { ...(await task.prompt(shown, summary)), images };
          const isRewritten = shown.text !== problem.text;
          return isRewritten ? { ...prompt, untrusted: [...(prompt.untrusted ?? []), shown.text] } : prompt;
        };
        if (!drafts)
          return [{ prompt: await promptOf(), seeds, given: gold && (await goldLabel(task, problem, gold)) }];

        const challenge = async (ownSeed: number, sample: number): Promise<Question> => {
          const draft = opponent === 'shared' ? 0 : sample;
          const { text, leaked } = task.summarise(drafts[draft], summaryCharacters, problem);
          return { prompt: await promptOf(text), seeds: [ownSeed], rival: { sample: draft, leaked } };
        };
        return Promise.all(seeds.map(challenge));
      },
    );

    const problems = inputs.map(({ problem }) => problem);
    await showTools(questions.filter((_, at) => taskOf(problems[at]).dialogue).flat(), tools);

    const rows = inputs.flatMap(({ problem, gold }, at) =>
      gold ? { problem, gold, prompt: questions[at][0].prompt } : [],
    );
    const groups =
      from === 'data' && !taskOf(problems[0]).labels
        ? (await demonstrations(rows, completion, tools)).map((rollout) => [rollout])
        : await sampleGroups(problems, questions, tools);
    return oneByOne([...problems.entries()], ([at, problem]) =>
      withAnswers(taskOf(problem), problem, groups[at]),
    );
  },
});

/** Stands in for `generate` in a replay: the original run's rollouts, read again under this run's task. */
export const reread = defineStage({
  settings: z.strictObject({ do: z.literal('reread'), rival: z.string().optional() }),
  // A challenge's row names its draft's, so the drafts must be recorded first.
  reads: ({ rival }) => ({ stored: STORED_ROLLOUTS, rival: optional(rolloutsOf, rival) }),
  writes: 'rollouts',
  uses: ['taskOf'],
  each: ({ problem, stored }, _, { taskOf }) => withAnswers(taskOf(problem), problem, stored),
});

/** The tasks of a mixture may differ in their tools and in the template's arguments. */
async function showTools(
  questions: Question[],
  tools: StageContext & Pick<Tools, 'tokenizer'>,
): Promise<void> {
  const learned: { prompt: Prompt; toolUse: ToolUse }[] = [];
  for (const question of questions) {
    const { prompt } = question;
    const isAlike = (other: Prompt): boolean =>
      isDeepStrictEqual([other.tools, other.chatTemplate], [prompt.tools, prompt.chatTemplate]);
    let toolUse = learned.find((each) => isAlike(each.prompt))?.toolUse;
    if (!toolUse) {
      toolUse = await learnToolUse(prompt, tools.tokenizer, tools.policy ?? tools.name);
      learned.push({ prompt, toolUse });
    }
    Object.assign(question, { prompt: withToolsShown(prompt, toolUse), toolUse });
  }
}

/** `questions` has those of each problem. */
async function sampleGroups(
  problems: Problem[],
  questions: Question[][],
  tools: StageContext & Pick<Tools, 'taskOf' | 'sample' | 'score' | 'tokenizer'>,
): Promise<Unread[][]> {
  const { temperature, topP, topK = null, maxTokens, stop } = tools.sampling;
  const decoding = { temperature, topP, topK, maxTokens, stop };
  const prompts = questions.flat().map(({ prompt, seeds }) => ({ prompt, seeds }));
  // The sets of a mixture have the same labels.
  const { labels } = tools.taskOf(problems[0]);
  const replies = await (labels
    ? chooseLabels(labels, questions.flat(), tools)
    : tools.sample({ prompts, ...decoding }));

  let next = 0;
  const conversations: Conversation[] = [];
  const groups = problems.map((problem, at) => {
    const { dialogue } = tools.taskOf(problem);
    return questions[at].flatMap(({ prompt, seeds, rival, toolUse }) => {
      const { prompt: rendered, completions } = replies[next++];
      return completions.map((first, sample) => {
        const single = { ...first, prompt: rendered.text, promptIds: rendered.ids, rival };
        if (!dialogue || !toolUse) return single;
        const turns: Turn[] = [{ role: 'assistant', content: first.text, tokens: first.tokenIds.length }];
        const rollout = { ...single, turns };
        conversations.push({ problem, dialogue, prompt, toolUse, seed: seeds[sample], rollout });
        return rollout;
      });
    });
  });
  await converse(conversations, decoding, tools);
  return groups;
}

/** Its place among the task's labels, if the task has any. */
async function goldLabel(task: Task, problem: Problem, gold: Gold): Promise<number | undefined> {
  if (!task.labels) return undefined;
  const { answer } = await task.read(problem, { text: gold.answer ?? '', stop: 'end' });
  if (answer !== null) return task.labels.indexOf(answer);
  throw new InputError(`Problem ${problem.id} has no gold label to learn. Fill it in, or remove the row.`);
}

function withAnswers(task: Task, problem: Problem, group: Unread[]): Promise<Rollout[]> {
  return Promise.all(group.map(async (rollout) => ({ ...rollout, ...(await task.read(problem, rollout)) })));
}
