/**
 * Measures rollouts against gold and against each other. No graph names it: planning adds one for each stage that
 * samples, and nothing that trains reads what it writes.
 */
import * as z from 'zod';
import { teamValue } from '../methods/coverage.js';
import { answerEntropy, eigenRatio, meanCosineDistance, selfBleu } from '../methods/diversity.js';
import { likeliest } from '../methods/draw.js';
import { norm, unitVector } from '../methods/kernel.js';
import type { MeasuredGroup } from '../methods/outputs.js';
import { randomStream } from '../methods/random.js';
import type { Gold, Problem, Rollout, Verdict } from '../methods/vocabulary.js';
import { poolAnswers, sameAnswerIn, vote, type SameAnswer } from '../methods/vote.js';
import type { Task } from '../tasks/task.js';
import { checkPooledVote } from './check-pooled-vote.js';
import { defineStage } from './definition.js';
import { embedGroups } from './embed.js';
import { GOLD, measurementsOf, optional, rewardsOf, rolloutsOf } from './reads.js';

type Diversity = MeasuredGroup['diversity'];

/** The encoder takes a core about a tenth of a second for each, and a round does not end until it is done. */
const MOST_EMBEDDED_ROLLOUTS = 256;

/** Of the groups of a stage that samples this many rollouts in a round. */
export function embeddedShareOf(rollouts: number): number {
  return Math.min(1, MOST_EMBEDDED_ROLLOUTS / rollouts);
}

export const measure = defineStage({
  settings: z.strictObject({
    do: z.literal('measure'),
    rollouts: z.string(),
    /** A verify stage, whose verdicts spare checking the same rollouts again. */
    verifier: z.string().optional(),
    /** The generate stages whose vote is compared with this one's. */
    peers: z.array(z.string()),
    /** The generate stages whose pooled vote is checked here. */
    pooled: z.array(z.string()).default([]),
    comparesTexts: z.boolean(),
    encoder: z.string().optional(),
    /** The chance that a group is embedded. */
    embeddedShare: z.number().default(1),
  }),
  reads: ({ rollouts, verifier, peers, pooled }) => ({
    rollouts: rolloutsOf(rollouts),
    verified: optional(rewardsOf, verifier),
    gold: GOLD,
    peers: peers.map(measurementsOf),
    pooled: pooled.map(rolloutsOf),
  }),
  writes: 'measurements',
  uses: ({ encoder }) => (encoder === undefined ? ['taskOf'] : ['taskOf', 'encoder']),
  encoder: ({ encoder }) => encoder,

  async all(inputs, settings, { taskOf, encoder, seed, oneByOne }) {
    const isEmbedded = inputs.map(
      ({ problem }) => randomStream(seed('embed', problem.id))() < settings.embeddedShare,
    );
    const groups = inputs.map(({ rollouts }, index) => (isEmbedded[index] ? rollouts : []));
    const embedded =
      settings.encoder !== undefined && isEmbedded.includes(true)
        ? await embedGroups(encoder, groups, 'head')
        : null;

    return oneByOne([...inputs.entries()], async ([index, input]) => {
      const { problem, rollouts, verified, gold, peers, pooled } = input;
      const task = taskOf(problem);
      const same = sameAnswerIn(task);
      const verdicts = !verified
        ? await Promise.all(
            rollouts.map(async (rollout) =>
              rollout.stop === 'refusal' ? null : task.check(problem, gold, rollout),
            ),
          )
        : rollouts.map((_, sample) => verified.rewards[sample].verdict ?? null);
      const correct = verdicts.map(correctnessOf);
      const answers = rollouts.map(({ answer }) => answer);
      const label = vote(answers, same, 0);
      const agrees = ({ majority: { answer } }: MeasuredGroup): boolean | null =>
        answer === null || label.answer === null ? null : same(answer, label.answer);
      const vectors = isEmbedded[index] ? embedded?.[index].map(({ vector }) => vector) : undefined;
      const rightVectors = vectors?.filter((_, sample) => correct[sample]);
      return {
        correct,
        greedy: await isLikeliestRight(task, problem, gold, rollouts[0]),
        // Without a winner every answer is null, and the first rollout stands for them all.
        majority: { ...label, correct: correct[answers.indexOf(label.answer)] },
        sameMajority: Object.fromEntries(settings.peers.map((peer, at) => [peer, agrees(peers[at])])),
        ...(pooled.length > 0 && {
          pooledCorrect: correctnessOf(await checkPooledVote(task, problem, gold, pooled)),
        }),
        diversity: {
          ...answerDiversity(answers, same),
          ...(settings.comparesTexts && { 'self-bleu': selfBleu(rollouts.map(({ text }) => text)) }),
          ...(vectors && embeddingDiversity(vectors, '')),
          ...(rightVectors && embeddingDiversity(rightVectors, 'correct-')),
        },
      };
    });
  },
});

/** Undefined unless the task has labels. */
async function isLikeliestRight(
  task: Task,
  problem: Problem,
  gold: Gold,
  { labelProbs }: Rollout,
): Promise<boolean | null | undefined> {
  if (!task.labels || !labelProbs) return undefined;
  const label = task.labels[likeliest(labelProbs)];
  return correctnessOf(
    await task.check(problem, gold, { text: label, stop: 'end', answer: label, formatted: true }),
  );
}

function correctnessOf(verdict: Verdict | null): boolean | null {
  return verdict === null || verdict.outcome === 'failed' ? null : verdict.outcome === 'right';
}

function answerDiversity(answers: (string | null)[], same: SameAnswer): Diversity {
  const counts = poolAnswers(answers, same).map(({ count }) => count);
  return {
    'distinct-answers': counts.length,
    'answer-entropy': counts.length === 0 ? null : answerEntropy(counts),
  };
}

function embeddingDiversity(vectors: Float32Array[], prefix: string): Diversity {
  const directions = vectors.filter((vector) => norm(vector) > 0).map(unitVector);
  return {
    [`${prefix}embedding-distance`]: meanCosineDistance(directions),
    [`${prefix}team-value`]: directions.length === 0 ? null : teamValue(directions, 1),
    [`${prefix}eigen-ratio`]: eigenRatio(directions),
  };
}
