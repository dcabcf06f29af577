/**
 * The settings that may leave the workspace, in a model card or for a tracker. Each is a number, a switch or one of a
 * few words. Text that the user wrote may hold a path, an address or a key, so a setting stays in unless it is listed.
 */
import { isAbsolute } from 'node:path';
import type { Run } from '../../db/runs.js';
import { isUsersLoss } from '../../methods/loss.js';
import { isMapping, nestedUnder, overlay, type Mapping } from '../../spec/overrides.js';
import type { PinnedModel } from '../../spec/pins.js';

const SAMPLING = ['temperature', 'topP', 'topK', 'maxTokens', 'group', 'problems'];
const TRAINING = [
  ...['learningRate', 'warmup', 'decay', 'finalShare', 'beta1', 'beta2', 'epsilon', 'weightDecay'],
  ...['maxGradientNorm', 'steps', 'passes', 'loss', 'aggregation', 'clipLow', 'clipHigh', 'dualClip', 'kl'],
  ...[
    'entropyBonus',
    'maskTruncated',
    'samplerCorrection',
    'weights',
    'lora.rank',
    'lora.alpha',
    'lora.noise',
  ],
];
const STAGE = [
  ...['do', 'weight', 'add.*', 'rule', 'threshold', 'weighting', 'soft', 'label', 'agreement', 'opponent'],
  ...['calibrate', 'goldProblems'],
  ...['bonus', 'tieBreak', 'mode', 'share', 'scale', 'oversample', 'eta'],
];

const under = (section: string, keys: string[]): string[] => keys.map((key) => `${section}.${key}`);

/** A `*` is every name there: of a policy, a stage or a rule. */
const PUBLIC_KEYS = [
  ...['method', 'seed', 'rounds', 'guard', 'data.train.builtin'],
  ...under('task', ['kind', 'format', 'lastNumber', 'maxTurns', 'ungraded']),
  ...under('sampling', [...SAMPLING, 'ahead']),
  ...under('training', TRAINING),
  ...under('policies.*', ['frozen', 'follows.momentum']),
  ...under('policies.*', ['trainer.engine', 'trainer.precision', 'sampler.engine', 'sampler.precision']),
  ...under('policies.*.sampling', SAMPLING),
  ...under('policies.*.training', TRAINING),
  ...under('stages.*', STAGE),
];

export function publicSettings({ experiment, pins }: Run): Mapping {
  const models = Object.entries(pins.policies).map(([policy, { model }]) =>
    nestedUnder(['policies', policy, 'model'], hubNameOf(model)),
  );
  return overlay(...PUBLIC_KEYS.flatMap((key) => valuesAt(experiment, key.split('.'))), ...models);
}

/** Undefined for a folder, and for a model that only a server has. */
export function hubNameOf({ name, revision }: PinnedModel): string | undefined {
  return isAbsolute(name) || revision === '' ? undefined : name;
}

/** Each single value that the path leads to, nested as it was. */
function valuesAt(section: unknown, [key, ...rest]: string[]): Mapping[] {
  if (!isMapping(section)) return [];
  return (key === '*' ? Object.keys(section) : [key]).flatMap((name): Mapping[] => {
    const value = section[name];
    if (rest.length > 0) return valuesAt(value, rest).map((inner) => ({ [name]: inner }));
    if (typeof value === 'string' && isUsersLoss(value)) return [{ [name]: 'custom' }];
    return value === undefined || typeof value === 'object' ? [] : [{ [name]: value }];
  });
}
