/** Agon (arXiv 2607.07690): one policy drafts, the other reads the draft and tries to beat it, and they swap. */
import * as z from 'zod';
import { unusedIf } from '../../stages/definition.js';
import { generate } from '../../stages/generate.js';
import { rivalGrade } from '../../stages/rival-grade.js';
import type { Policy } from '../experiment.js';
import { refuse } from '../faults.js';
import { overlay } from '../overrides.js';
import type { WrittenGraph } from '../stages.js';
import { defineMethod, learnersAmong, type Policies, type Recipe } from './method.js';

const CORRECTNESS_WEIGHT = 2;

const options = {
  roles: z
    .enum(['rotating', 'fixed'])
    .default('rotating')
    .describe('With `fixed`, the first policy always drafts.'),
  start: z
    .enum(['noisy', 'identical'])
    .default('noisy')
    .describe('Whether the second adapter starts with noise, when both share a base model.'),
  noise: z.number().positive().default(0.01).describe('The deviation of that noise.'),
  format: z.number().min(0).default(0.5).describe('λ, the weight of the format score.'),
  bonus: rivalGrade.settings.shape.bonus,
  tieBreak: rivalGrade.settings.shape.tieBreak,
  part: rivalGrade.settings.shape.part,
  opponent: generate.settings.shape.opponent,
  summaryCharacters: generate.settings.shape.summaryCharacters,
};

type Options = z.output<z.ZodObject<typeof options>>;

export const agon = defineMethod(options, compile, unused);

function compile(settings: Options, policies: Policies): Recipe {
  const { bonus, tieBreak, part, opponent, summaryCharacters } = settings;
  const learners = learnersAmong(policies);
  if (learners.length !== 2) {
    refuse(
      ['policies'],
      `agon needs exactly two policies that learn, not ${learners.length}. They may share a model.`,
    );
  }
  const [first, second] = learners;
  const rotates = settings.roles === 'rotating';
  const drafter = rotates ? { rotate: [first, second] } : first;
  const challenger = rotates ? { rotate: [second, first] } : second;
  const marking = { weight: CORRECTNESS_WEIGHT, add: { format: settings.format } };

  const stages: WrittenGraph = {
    drafts: { do: 'generate', policy: drafter },
    challenges: { do: 'generate', policy: challenger, rival: 'drafts', opponent, summaryCharacters },
    'draft-rewards': { do: 'verify', rollouts: 'drafts', ...marking },
    'challenge-marks': { do: 'verify', rollouts: 'challenges', ...marking },
    'challenge-rewards': {
      do: 'rival-grade',
      rewards: 'challenge-marks',
      rival: 'draft-rewards',
      bonus,
      tieBreak,
      part,
    },
    'draft-advantages': { do: 'credit', rewards: 'draft-rewards' },
    'challenge-advantages': { do: 'credit', rewards: 'challenge-rewards' },
    'drafter-update': { do: 'update', advantages: ['draft-advantages'] },
    'challenger-update': { do: 'update', advantages: ['challenge-advantages'] },
  };
  if (settings.start === 'identical' || policies[first].model !== policies[second].model) return { stages };

  const training = overlay({ lora: { noise: settings.noise } }, policies[second].training);
  return { stages, policies: { [second]: { ...policies[second], training } } };
}

function unused({ start }: Options, [first, second]: Policy[]): Record<string, string> {
  const hasNoAdapters = [first, second].every(({ training }) => training.weights === 'full');
  return {
    ...unusedIf(start === 'identical', ['noise'], 'the start is identical'),
    ...unusedIf(
      hasNoAdapters,
      ['start', 'noise'],
      'the noise goes into an adapter, and all weights are trained',
    ),
    ...unusedIf(first.model !== second.model, ['start', 'noise'], 'the two models already differ'),
  };
}
