import { describe, expect, it } from 'vitest';
import { Memory } from '../../methods/memory.js';
import { totalReward } from '../../methods/outputs.js';
import { sameText } from '../../methods/vote.js';
import { peerGrade } from '../../stages/peer-grade.js';
import { rolloutWith } from '../support/rollout.js';
import { answering, runStage } from './run-stage.js';

/** A digit is one rollout's answer, and a dash a rollout without one. */
const group = (digits) => answering(...[...digits].map((digit) => (digit === '-' ? null : digit)));

/** Each problem has its voters' groups, and rollouts that answer 1, 2 and 3. */
async function grade(settings, problems, { before, gold = [], ...given } = {}) {
  const memory = new Memory('stage', before);
  const by = problems[0].map((_, at) => `v${at}`);
  const inputs = problems.map((voters, at) => ({
    rollouts: group('123'),
    by: voters.map((votes) => (typeof votes === 'string' ? group(votes) : votes)),
    goldProblems: gold[at] ? { answer: gold[at], columns: {} } : null,
  }));
  const written = { rollouts: 'g', by, calibrate: true, ...settings };
  const { outputs } = await runStage(peerGrade, written, inputs, { memory, ...given });
  return { outputs, labels: outputs.map(({ label }) => label?.answer), kept: memory.kept };
}

function explained({ label, rewards }, settings = {}) {
  const records = {
    rollout: { answer: '1' },
    reward: () => rewards[0],
    label: () =>
      label && { voters: 'b', label: label.answer, support: '…', correct: null, tally: label.tally },
  };
  return peerGrade.explain(records, { add: {}, weight: 1, ...settings });
}

const FAVOURING_ONE = [['1112'], ['1111'], ['1113']];

describe('a calibrated vote', () => {
  it("divides each answer's share by its mean share on the other problems, plus 0.02", async () => {
    expect((await grade({ calibrate: false }, FAVOURING_ONE)).labels).toEqual(['1', '1', '1']);
    const { labels, outputs } = await grade({}, FAVOURING_ONE);
    expect(labels).toEqual(['2', '1', '3']);
    expect(outputs[0].rewards.map(totalReward)).toEqual([0, 1, 0]);
    const [two, one] = [0.25 / 0.02, 0.75 / (0.875 + 0.02)];
    expect(outputs[0].label).toMatchObject({
      share: expect.closeTo(two / (two + one), 8),
      source: { stage: 'v0', sample: 3 },
    });
    expect(explained(outputs[0]).calibration).toMatchObject({
      floor: 0.02,
      leaders: [
        { answer: '2', share: 0.25, usual: 0, score: 12.5 },
        { answer: '1', share: 0.75, usual: 0.875, score: expect.closeTo(one, 8) },
      ],
    });
    expect(explained(outputs[0]).notes[1]).toContain('Without that, "1" would have led.');
    expect(explained(outputs[1]).notes[1]).not.toContain('would have led');
  });

  it('applies the threshold and soft rewards to the calibrated shares', async () => {
    const problems = [['1122'], ['1112']];
    const [one, two] = [0.5 / 0.77, 0.5 / 0.27];
    const soft = await grade({ soft: true }, problems);
    expect(soft.outputs[0].rewards.map(totalReward)).toEqual(
      [one / (one + two), two / (one + two), 0].map((share) => expect.closeTo(share, 8)),
    );
    expect((await grade({ threshold: 0.745 }, problems)).labels).toEqual([null, '1']);
  });

  it('takes equivalent answers to different problems for one, and abstains without answers', async () => {
    const problems = [[answering('0.5', '0.5', '3')], [answering('1/2')], ['--']];
    const { labels, outputs } = await grade({}, problems);
    expect(labels).toEqual(['3', '1/2', null]);
    expect(explained(outputs[2]).notes).toHaveLength(1);
  });

  it('calibrates each group by its own usual shares when groups must agree', async () => {
    const problems = [
      ['1112', '2223', '1112'],
      ['1111', '2222', '1111'],
    ];
    expect((await grade({}, problems)).labels[0]).toBe('3');
    expect((await grade({ agreement: 0.3 }, problems)).labels[0]).toBe('3');
    expect((await grade({ agreement: 0.5 }, problems)).labels[0]).toBeNull();
  });

  it('fills a small round up to 16 problems from earlier rounds, and a large one not at all', async () => {
    expect((await grade({}, [['1112']])).labels).toEqual(['1']);
    const first = await grade({}, Array(12).fill(['1111']));
    expect(JSON.parse(first.kept)).toEqual([{ problems: 4, answers: [{ answer: '1', count: 4 }] }]);
    expect((await grade({}, [['1112']], { before: first.kept })).labels).toEqual(['2']);
    expect((await grade({}, Array(16).fill(['1111']), { before: first.kept })).kept).toBe('null');
  });

  it('remembers no more than a memory may hold, however long the answers', async () => {
    const long = [rolloutWith({ answer: 'x'.repeat(2_000_000) })];
    const { kept } = await grade({}, [[long], ['1'], ['1']], { task: { same: sameText } });
    expect(JSON.parse(kept)[0].answers).toEqual([{ answer: '1', count: 2 }]);
  });

  it("counts the voters' probabilities of labels, so a label that none of them drew can win", async () => {
    const task = { same: sameText, labels: ['1', '2', '3', '4'] };
    const voters = (...probs) => [[rolloutWith({ answer: '1', labelProbs: Float32Array.from(probs) })]];
    const problems = [
      voters(0.9, 0.001, 0.099, 0),
      voters(0.9, 0.0001, 0.0999, 0),
      voters(0.9, 0, 0.09, 0.01),
    ];
    const { labels, outputs } = await grade({}, problems, { task });
    expect(labels).toEqual(['2', '3', '4']);
    expect(outputs.map(({ label }) => label.source?.stage)).toEqual(['g', 'g', undefined]);
    expect((await grade({ calibrate: false }, problems, { task })).labels).toEqual(['1', '1', '1']);
  });

  it('alone needs the whole round', () => {
    expect([true, false].map((calibrate) => peerGrade.isWholeRound({ calibrate }))).toEqual([true, false]);
  });
});

it.each([true, false])('says when a vote was a tie (calibrate: %s)', async (calibrate) => {
  const { outputs } = await grade({ calibrate }, [['2211'], ['3334']]);
  expect(outputs[0].label.answer).toBe('2');
  expect(explained(outputs[0]).notes.at(-1)).toBe('The vote was a tie of 2 answers, and the earliest won.');
  expect(explained(outputs[1]).notes.join()).not.toContain('tie');
});

it('grades the problems that were drawn for their gold by it, and the others by the vote', async () => {
  const settings = { goldProblems: 1, weight: 2 };
  const { outputs, labels } = await grade(settings, FAVOURING_ONE, { gold: ['3'] });
  expect(labels).toEqual([undefined, '1', '3']);
  expect(outputs[0].rewards.map(totalReward)).toEqual([0, 0, 2]);
  expect(explained(outputs[0]).terms[0].reason).toMatch(
    /drawn for its gold, by which its answer is not right/,
  );
});
