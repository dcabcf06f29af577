/**
 * An update under `kind: label`, whose loss is on probabilities that are normalised over the labels. Engines know
 * nothing of that. The loss's slope for each label's score is worked out here, and an engine takes a step on
 * Σ slope·score, which has the same gradient.
 */
import type { Batch, Sequence, Tokenizer, Trainer, TrainRequest } from '../../engines/engine.js';
import { beginsWith, centredLoss, labelLoss, type DrawnLabel, type LabelLoss } from '../../methods/labels.js';
import type { LossSettings } from '../../methods/loss.js';
import { addTotals, NO_TOTALS, type StepReport } from '../../methods/outputs.js';
import { sum } from '../../methods/statistics.js';
import { labelSequences, labelTokens, scoreLabels, type LabelTokens } from '../../stages/choose-labels.js';
import { NonRetryableError } from '../../system/errors.js';

/** The rollouts of one prompt, and a sequence for every label after it. */
interface Group {
  labels: Sequence[];
  drawn: DrawnLabel[];
}

/** −Σ advantage·log-probability. */
const LINEAR_LOSS: LossSettings = {
  objective: 'likelihood',
  clipLow: 0,
  clipHigh: 0,
  dualClip: null,
  kl: 0,
  entropyBonus: 0,
};

/** Stands in for `trainer.train`. */
export async function trainOnLabels(
  trainer: Trainer,
  tokenizer: Tokenizer,
  { labels = [], ...request }: TrainRequest,
): ReturnType<Trainer['train']> {
  const { batches, temperature, loss, nextKey, momenta } = request;
  const forms = await labelTokens(labels, tokenizer);
  const groups = batches.map((batch) => groupsOf(batch, forms));
  let { key } = request;
  const score = (scored: Group[], untrained = false): Promise<number[][]> =>
    scoreLabels(
      scored.map((group) => group.labels),
      temperature,
      (part) => trainer.scoreHeld({ ...part, key, untrained }),
    );

  const old: (number[][] | undefined)[] = [undefined];
  for (const later of groups.slice(1)) old.push(await score(later));

  async function lossesOf(step: number): Promise<LabelLoss[]> {
    const known = groups[step].flatMap(({ drawn }) => centredLoss(drawn, labels.length, request) ?? []);
    if (step === 0 && known.length === groups[step].length) return known;
    const current = await score(groups[step]);
    const reference = loss.kl > 0 ? await score(groups[step], true) : undefined;
    return groups[step].map(({ drawn }, at) =>
      labelLoss(drawn, { current: current[at], old: old[step]?.[at], reference: reference?.[at] }, request),
    );
  }

  const steps: StepReport[] = [];
  for (let step = 0; ; step++) {
    const isLast = step === batches.length - 1;
    const losses = await lossesOf(step);
    const keys = { key, nextKey: isLast ? nextKey : `${nextKey}/step-${step + 1}` };
    const made = await trainer.train({
      ...request,
      ...keys,
      batches: [{ ...batches[step], sequences: linearSequences(groups[step], losses) }],
      temperature: 1,
      loss: LINEAR_LOSS,
      samplerCorrection: false,
      momenta: isLast ? momenta : {},
      isInterim: !isLast,
    });
    const totals = losses.map((each) => each.totals).reduce(addTotals, NO_TOTALS);
    steps.push({ ...made.steps[0], totals: { ...totals, count: batches[step].divisor } });
    if (isLast) return { ...made, steps };
    key = keys.nextKey;
  }
}

/** A group's rollouts are neighbours in a batch. */
function groupsOf({ sequences }: Batch, { spaced, bare }: LabelTokens): Group[] {
  const groups: Group[] = [];
  for (const [at, sequence] of sequences.entries()) {
    const { promptIds, tokenIds, images, advantage, weight, sampledLogProbs } = sequence;
    if (sequence.tokenAdvantages)
      throw new NonRetryableError(
        'A label is learned as a whole. Give each rollout one advantage, not one for each token.',
      );
    const isDrawn = (label: Int32Array): boolean => areEqual(label, tokenIds);
    const form = [spaced, bare].find((tokens) => tokens.some(isDrawn));
    if (!form) throw new NonRetryableError('A rollout is none of task.labels. Start a new run with them.');
    const before = sequences[at - 1];
    if (at === 0 || before.images !== images || !areEqual(before.promptIds, promptIds))
      groups.push({ labels: labelSequences(promptIds, form, images), drawn: [] });
    const sampledLogProb = sum([...sampledLogProbs]);
    groups[groups.length - 1].drawn.push({
      label: form.findIndex(isDrawn),
      advantage,
      weight,
      sampledLogProb,
    });
  }
  return groups;
}

function areEqual(a: Int32Array, b: Int32Array): boolean {
  return a.length === b.length && beginsWith(a, b);
}

/** Only the labels whose score moves the loss. */
function linearSequences(groups: Group[], losses: LabelLoss[]): Batch['sequences'] {
  return groups.flatMap(({ labels }, at) =>
    labels.flatMap((sequence, label) => {
      const slope = losses[at].slopes[label];
      const sampledLogProbs = new Float32Array(sequence.tokenIds.length).fill(NaN);
      return slope === 0 ? [] : { ...sequence, advantage: -slope, weight: 1, sampledLogProbs };
    }),
  );
}
