/** Adds to each challenge's reward what it earned against the draft that it read (Agon). */
import * as z from 'zod';
import { NonRetryableError } from '../system/errors.js';
import { isRight } from '../methods/outputs.js';
import { rivalParts, type Contender } from '../methods/rivalry.js';
import type { Reward, Rollout } from '../methods/vocabulary.js';
import { defineStage, unusedIf } from './definition.js';
import { numeral } from './explanation.js';
import { missingPart, partSetting } from './grading.js';
import { rewardsOf, rolloutsBehind } from './reads.js';

export const rivalGrade = defineStage({
  settings: z.strictObject({
    do: z.literal('rival-grade'),
    rewards: z.string().describe("The challenges' rewards."),
    rival: z.string().describe("The drafts' rewards."),
    bonus: z
      .enum(['conversion', 'margin', 'none'])
      .default('conversion')
      .describe('For being right where the draft was wrong; the difference in correctness; or nothing.'),
    tieBreak: z
      .number()
      .min(0)
      .default(0)
      .describe('The bonus for being shorter when both are right; usually 0.5.'),
    part: partSetting,
  }),
  reads: ({ rewards, rival }) => ({
    rewards: rewardsOf(rewards),
    rival: rewardsOf(rival),
    challenges: rolloutsBehind(rewards),
    drafts: rolloutsBehind(rival),
  }),
  writes: 'rewards',

  check({ rewards, rival }, graph) {
    const drafts = graph.draftsBehind(rewards);
    if (drafts === undefined) {
      const message = `These grade "${graph.rolloutsBehind(rewards)}", which read no drafts. Give it a rival.`;
      return { key: 'rewards', message };
    }
    if (graph.rolloutsBehind(rival) === drafts) return undefined;
    return { key: 'rival', message: `The challenges read "${drafts}". Name the rewards of those drafts.` };
  },

  unused: ({ bonus, tieBreak }) => unusedIf(bonus === 'none' && tieBreak === 0, ['part'], 'it pays no bonus'),

  all(inputs, settings, { name, round, warn }) {
    const { part, bonus, tieBreak } = settings;
    const compares = bonus !== 'none' || tieBreak > 0;
    const missing = missingPart(
      inputs.flatMap(({ rewards, rival }) => [rewards, rival]),
      part,
    );
    if (compares && missing) {
      // A reward may name the part only when a rollout is right, and one bad round must not end a long run.
      if (round === 1) throw new NonRetryableError(`${name} cannot tell who is right. ${missing}`);
      warn(`${name} paid no bonus on some problems. ${missing}`);
    }
    const contender = (rollout: Rollout, reward: Reward): Contender => ({
      right: isRight(reward, part),
      tokens: rollout.tokenIds.length,
    });

    return inputs.map(({ rewards: graded, rival, challenges, drafts }) => ({
      label: graded.label,
      rewards: graded.rewards.map((reward, sample): Reward => {
        const draft = challenges[sample].rival?.sample ?? sample;
        // Against a draft that is not known to be right or wrong, the bonus is unknown too.
        if (reward.ungraded || (compares && rival.rewards[draft].ungraded)) {
          return { ...reward, parts: {}, ungraded: true };
        }
        const own = contender(challenges[sample], reward);
        const earned = rivalParts(own, contender(drafts[draft], rival.rewards[draft]), settings);
        return { ...reward, parts: { ...reward.parts, ...earned } };
      }),
    }));
  },

  explain(records, { rewards, rival, part, bonus, tieBreak }) {
    const { rollout } = records;
    const drafts = records.groupBehind(rival);
    const draft = drafts.find(({ id }) => id === rollout.rivalId) ?? drafts[rollout.sample];
    const [own, theirs] = [records.reward(rewards), records.reward(rival, draft)];
    const word = (reward: Reward): string => (isRight(reward, part) ? 'right' : 'wrong');
    const contest = `It was ${word(own)}, and the draft that it read was ${word(theirs)}.`;
    const reasons: Record<string, string | false> = {
      conversion: bonus === 'conversion' && `${contest} Being right after a wrong draft earns 1.`,
      margin:
        bonus === 'margin' && `${contest} Being right after a wrong draft earns 1, and the reverse costs 1.`,
      brevity:
        tieBreak > 0 &&
        `It has ${rollout.tokens} tokens, and the draft ${draft.tokens}. When both are right, being shorter earns ${numeral(tieBreak)}.`,
    };
    const parts = Object.entries(records.reward().parts);
    const lacking = [
      ...(Object.keys(own.parts).length === 0 ? [`it has none from ${rewards}`] : []),
      ...(Object.keys(theirs.parts).length === 0 ? [`its draft has none from ${rival}`] : []),
    ];
    return {
      terms: parts.flatMap(([name, value]) => {
        const reason = Object.hasOwn(reasons, name) && reasons[name];
        return reason ? { name, value, reason } : [];
      }),
      notes: [
        parts.length > 0
          ? `These parts are added to those of ${rewards}.`
          : `It gave this rollout no reward, since ${lacking.join(' and ')}.`,
        ...(rollout.leaked ? ["The draft's summary gave an answer away."] : []),
      ],
      sources: [{ id: draft.id, title: `draft ${draft.sample}` }],
    };
  },
});
