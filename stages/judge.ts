/** Has a policy score rollouts by a rubric, or compare them in pairs. Its replies are stored like rollouts. */
import * as z from 'zod';
import {
  defaultTemplate,
  fillPrompt,
  pairsOf,
  placeholdersIn,
  POINTS,
  quoted,
  readScore,
  readWinner,
} from '../methods/judging.js';
import { meanOfKnown, type Values } from '../methods/metrics.js';
import type { GradedGroup } from '../methods/outputs.js';
import { replyOf } from '../methods/reasoning.js';
import type { Completion, Gold, Message, Problem, Prompt, Reward, Rollout } from '../methods/vocabulary.js';
import type { Task } from '../tasks/task.js';
import { defineStage, unusedIf, type PhaseResults, type StageFault } from './definition.js';
import type { Explanation, Records } from './explanation.js';
import {
  explainReward,
  failureMetrics,
  grading,
  refuseManyFailures,
  rulesNeedConfidence,
  withRuleParts,
} from './grading.js';
import { GOLD, measurementsOf, rolloutsOf } from './reads.js';

const PART = 'judge';
const NO_REPLY = '(It gave no reply.)';

const settings = z.strictObject({
  do: z.literal('judge'),
  ...grading,
  weight: z
    .number()
    .positive()
    .default(1)
    .describe('The reward for the top score, or for winning every pair.'),
  policy: z.string().describe('The judge: any policy, a frozen one on a server included.'),
  mode: z
    .enum(['rubric', 'pairs'])
    .default('rubric')
    .describe('Score each rollout, or compare them in pairs.'),
  rubric: z
    .string()
    .min(1)
    .default('The response is correct, and its reasoning is sound.')
    .describe('What to judge by.'),
  template: z
    .string()
    .optional()
    .describe('The whole prompt, with {problem}, {rubric}, {scale}, {gold}, and {response} or {a} and {b}.'),
  scale: z.int().min(1).max(100).default(10).describe('The top score.'),
  neighbours: z
    .int()
    .min(1)
    .optional()
    .describe('For pairs: compare each rollout with this many on either side. By default, with all.'),
  gold: z.boolean().default(false).describe('Show it the reference answer. The run then trains on gold.'),
  temperature: z.number().min(0).default(0).describe("The temperature of the judge's replies."),
  maxTokens: z.int().min(1).default(512).describe('The cap on a reply. One that is cut off is a failure.'),
});

type Settings = z.output<typeof settings>;
type Answered = Pick<Rollout, 'answer'>;

export const judge = defineStage({
  settings,
  reads: ({ rollouts, gold }) => ({ rollouts: rolloutsOf(rollouts), gold: gold ? GOLD : undefined }),
  writes: 'rewards',
  uses: ['taskOf', 'taskSettings', 'sample', 'imagesOf'],
  policies: ({ policy }) => [policy],
  parts: ({ add }) => [PART, ...Object.keys(add)],
  needsConfidenceOf: ({ rollouts, add }) => (rulesNeedConfidence(add) ? [rollouts] : []),
  check: templateFault,
  unused: (stage) => ({
    ...unusedIf(stage.mode === 'pairs', ['scale'], 'it compares pairs'),
    ...unusedIf(stage.mode === 'rubric', ['neighbours'], 'it compares no pairs'),
    ...unusedIf(
      !placeholdersIn(templateOf(stage)).includes('rubric'),
      ['rubric'],
      'its template has no {rubric}',
    ),
  }),

  async all(inputs, stage, tools) {
    const { taskOf, seed, oneByOne } = tools;
    const prompts = await oneByOne(inputs, async ({ problem, rollouts, gold }) => {
      const images = await tools.imagesOf(problem);
      const promptOf = await judgePrompter(stage, taskOf(problem), problem, gold);
      return showingsOf(rollouts.length, stage).map((shown, index) => ({
        prompt: { ...promptOf(shown.map((sample) => responseOf(rollouts[sample]))), images },
        seeds: [seed(problem.id, index)],
      }));
    });
    const { temperature, maxTokens } = stage;
    const request = { prompts: prompts.flat(), temperature, topP: 1, topK: null, maxTokens };
    const sampled = request.prompts.length === 0 ? [] : await tools.sample(request);

    let next = 0;
    const graded = inputs.map((input) => {
      const judgements = showingsOf(input.rollouts.length, stage).map(([first]): Rollout => {
        const { prompt, completions } = sampled[next++];
        const answer = verdictOf(completions[0], prompt.text, stage);
        const read = { answer, formatted: answer !== null, rival: { sample: first, leaked: false } };
        return { ...completions[0], prompt: prompt.text, promptIds: prompt.ids, ...read };
      });
      const rewards = rewardsOf(judgements, input.rollouts.length, stage);
      return { rewards: withRuleParts(rewards, stage.add, input, tools), judgements };
    });

    const failures = graded.flatMap(({ judgements }, at) =>
      judgements
        .filter(isUnread)
        .map((reply) => `On problem ${inputs[at].problem.id}: ${causeOf(reply, stage)}`),
    );
    refuseManyFailures(failures, { of: sampled.length, what: 'prompts' }, tools.name, tools.taskSettings);
    return graded;
  },

  explain: (records, stage) => (stage.mode === 'rubric' ? explainScore : explainComparisons)(records, stage),
  metrics: (graded, stage, phase) => ({ ...failureMetrics(graded), ...judgeMetrics(graded, stage, phase) }),
});

function templateOf({ template, mode, gold }: Settings): string {
  return template ?? defaultTemplate(mode, gold);
}

function templateFault(stage: Settings): StageFault | undefined {
  const used = placeholdersIn(templateOf(stage));
  const own = stage.mode === 'rubric' ? ['response'] : ['a', 'b'];
  const missing = [...own, ...(stage.gold ? ['gold'] : [])].find((name) => !used.includes(name));
  if (missing) return { key: 'template', message: `Put {${missing}} in it, or the judge would not see it.` };
  if (used.includes('gold') && !stage.gold) {
    return { key: 'template', message: 'It shows {gold}. Add `gold: true` to the stage, or remove that.' };
  }
  if (stage.mode === 'rubric' || !used.includes('response')) return undefined;
  return { key: 'template', message: 'Pairs are shown as {a} and {b}. Remove {response}.' };
}

/** Makes a problem's prompts from the texts of one rollout, or of two. The problem is posed as the task poses it. */
export async function judgePrompter(
  stage: Settings,
  task: Pick<Task, 'prompt' | 'chatOf'>,
  problem: Problem,
  gold?: Gold,
): Promise<(texts: string[]) => Prompt> {
  const posed = (await task.prompt(problem)).messages.findLast(({ role }) => role === 'user');
  const asked = posed?.content ?? problem.text;
  const { before = [], after = [] } = task.chatOf?.(problem) ?? {};
  const chat: Message[] = [...before, { role: 'user', content: asked }, ...after];
  const shared = {
    problem: chat.length === 1 ? asked : chat.map(transcribed).join('\n\n'),
    rubric: stage.rubric,
    scale: String(stage.scale),
    gold: gold?.answer ?? 'None is given.',
  };
  return (texts) => {
    const [a, b] = texts.map(quoted);
    const content = fillPrompt(templateOf(stage), {
      ...shared,
      ...(stage.mode === 'rubric' ? { response: a } : { a, b }),
    });
    return { messages: [{ role: 'user', content }], chatTemplate: true, untrusted: [content] };
  };
}

function transcribed({ role, content, tool_calls: calls = [] }: Message): string {
  const said = role === 'assistant' ? (replyOf({ text: content }) ?? '').trim() : content;
  const parts = [said, ...calls.map((call) => JSON.stringify(call.function))];
  return `${role}: ${parts.filter((part) => part !== '').join('\n')}`;
}

/** For each prompt, the samples that it shows. A pair's two orders are next to each other. */
export function showingsOf(size: number, { mode, neighbours }: Settings): number[][] {
  if (mode === 'rubric') return Array.from({ length: size }, (_, sample) => [sample]);
  return pairsOf(size, neighbours).flatMap((pair) => [pair, pair.toReversed()]);
}

/** Reasoning that a judge could read would be trained to please it, and would stop showing how the policy works. */
function responseOf(rollout: Rollout): string {
  return replyOf(rollout)?.trim() || NO_REPLY;
}

function verdictOf({ text, stop }: Completion, prompt: string, { mode, scale }: Settings): string | null {
  const reply = replyOf({ text, prompt });
  if (stop !== 'end' || reply === null) return null;
  return mode === 'pairs' ? readWinner(reply) : (readScore(reply, scale)?.toString() ?? null);
}

function isUnread({ answer }: Rollout): boolean {
  return answer === null;
}

function causeOf({ text, stop }: Rollout, { mode, scale, maxTokens }: Settings): string {
  if (stop === 'refusal') return "The judge's server refused to reply.";
  if (stop === 'length')
    return `The judge's reply was cut off at ${maxTokens} tokens. Raise the stage's maxTokens.`;
  const wanted =
    mode === 'rubric' ? `"Score: N", from 0 to ${scale}` : '"Winner: A", "Winner: B" or "Winner: tie"';
  return `The judge's reply must end with ${wanted}, but ends with ${JSON.stringify(text.slice(-100))}.`;
}

/** What the first of a pair earned in each order, or null unless both can be read. */
function pointsOf(replies: Answered[]): [number, number] | null {
  const [first, swapped] = replies.map(({ answer }) => readWinner(answer ?? ''));
  return first && swapped && [POINTS[first], 1 - POINTS[swapped]];
}

function inTwos<Reply>(judgements: Reply[]): Reply[][] {
  return Array.from({ length: judgements.length / 2 }, (_, pair) => judgements.slice(2 * pair, 2 * pair + 2));
}

function rewardsOf(judgements: Rollout[], size: number, stage: Settings): Reward[] {
  const rewardOf = (share: number | null, replies: Rollout[]): Reward => {
    if (share !== null) return { parts: { [PART]: stage.weight * share } };
    const unread = replies.find(isUnread);
    const detail = unread ? causeOf(unread, stage) : 'Its group has no other rollout to compare it with.';
    return { parts: {}, ungraded: true, verdict: { outcome: 'failed', detail } };
  };
  if (stage.mode === 'rubric') {
    return judgements.map((reply) =>
      rewardOf(isUnread(reply) ? null : Number(reply.answer) / stage.scale, [reply]),
    );
  }
  return comparisonsOf(judgements, size, stage).map(({ points, replies }) =>
    rewardOf(meanOfKnown(points), replies),
  );
}

/** For each rollout: the replies that compared it, and what it earned in those that count. */
function comparisonsOf<Reply extends Answered>(
  judgements: Reply[],
  size: number,
  { neighbours }: Settings,
): { replies: Reply[]; points: number[] }[] {
  const pairs = pairsOf(size, neighbours);
  const contests = inTwos(judgements).map((replies, at) => ({ pair: pairs[at], replies }));
  return Array.from({ length: size }, (_, sample) => {
    const own = contests.filter(({ pair }) => pair.includes(sample));
    const points = own.flatMap(({ pair, replies }) =>
      (pointsOf(replies) ?? []).map((first) => (pair[0] === sample ? first : 1 - first)),
    );
    return { points, replies: own.flatMap(({ replies }) => replies) };
  });
}

function explainScore(records: Records, { policy, scale, weight, add }: Settings): Explanation {
  const { id, answer } = records.replies()[records.rollout.sample];
  const reason = `${policy} scored it ${answer} of ${scale}. The top score earns ${weight}.`;
  const title = answer === null ? 'unreadable' : `score ${answer}`;
  return { ...explainReward(records, add, () => reason), sources: [{ id, title }] };
}

function explainComparisons(records: Records, stage: Settings): Explanation {
  const { sample } = records.rollout;
  const size = records.groupBehind(stage.rollouts).length;
  const { points, replies } = comparisonsOf(records.replies(), size, stage)[sample];
  const [won, tied, lost] = [POINTS.A, POINTS.tie, POINTS.B].map(
    (worth) => points.filter((earned) => earned === worth).length,
  );
  const reason =
    `Before ${stage.policy} it won ${won}, tied ${tied} and lost ${lost} of ${points.length} comparisons. ` +
    `A tie counts half, and winning all earns ${stage.weight}.`;
  const showings = showingsOf(size, stage);
  const sources = replies.map(({ id, answer, sample: index }) => {
    const [a, b] = showings[index];
    const decided = (answer === 'A') === (a === sample) ? 'won' : 'lost';
    const result = answer === null ? 'unreadable' : answer === 'tie' ? 'tied' : decided;
    return { id, title: `${result} against ${a === sample ? b : a}` };
  });
  return { ...explainReward(records, stage.add, () => reason), sources };
}

function judgeMetrics(graded: GradedGroup[], stage: Settings, { read }: PhaseResults): Values {
  const replies = graded.flatMap(({ judgements = [] }) => judgements);
  const measured = read(measurementsOf(stage.rollouts));
  const rewardWhen = (correct: boolean): number | null =>
    meanOfKnown(
      graded.flatMap(({ rewards }, at) =>
        rewards.map((reward, sample) =>
          measured[at].correct[sample] === correct ? reward.parts[PART] : null,
        ),
      ),
    );
  const values = {
    'judge/unreadable': meanOfKnown(replies.map(isUnread)),
    'judge/reward-when-right': rewardWhen(true),
    'judge/reward-when-wrong': rewardWhen(false),
  };
  if (stage.mode === 'rubric') return values;
  const decided = replies.filter(({ answer }) => answer === 'A' || answer === 'B');
  const bothOrders = inTwos(replies).map(pointsOf);
  return {
    ...values,
    'judge/first-wins': meanOfKnown(decided.map(({ answer }) => answer === 'A')),
    'judge/consistent': meanOfKnown(bothOrders.map((points) => points && points[0] === points[1])),
  };
}
