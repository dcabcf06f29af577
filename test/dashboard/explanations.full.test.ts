/** What Chromium shows of really trained runs: why each reward, the turns, the forecast and the time. */
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Project } from '../support/project.js';
import { trainUnderEveryGrader } from './graded.js';
import { layoutFaults } from './layout-faults.js';
import { eventually, numbersIn, page, rowsOf, settled, texts, visitEachTest } from './visit.js';

const project = new Project();

beforeAll(() => trainUnderEveryGrader(project));
afterAll(() => project.remove());
visitEachTest(() => project.home);

/** The page gives four digits. */
const near = (value) => expect.toSatisfy((shown) => Math.abs(shown - value) <= 1e-3 * Math.abs(value) + 1e-9);

/** Opens the explanation of each rollout of a stage on a page of round 1. Each maps its stages to their terms, by name. */
async function explanationsOf(run, stage, number = 1) {
  await page.goto(`/runs/${run}/rounds/1?page=${number}`);
  const rollouts = page.getByRole('region', { name: stage, exact: true }).locator('.rollout');
  await rollouts.first().waitFor();
  await rollouts
    .getByRole('button', { name: 'why' })
    .evaluateAll((buttons) => buttons.forEach((button) => button.click()));
  await page.locator('.explanation').first().waitFor();
  await settled();
  return rollouts.evaluateAll((elements) =>
    elements.map((element) => {
      const termOf = ({ children: [name, value, reason] }) => [
        name.textContent,
        { value: Number(value.textContent), reason: reason.textContent },
      ];
      const stageOf = (group) => [
        group.ariaLabel,
        Object.fromEntries([...group.querySelectorAll('.term')].map(termOf)),
      ];
      return {
        id: Number(element.querySelector('.sample').href.split('/').at(-1)),
        text: element.querySelector('.explanation').textContent,
        stages: Object.fromEntries([...element.querySelectorAll('.explanation [role=group]')].map(stageOf)),
      };
    }),
  );
}

it("gives every grader's parts, and arithmetic that leads to every stored advantage", async () => {
  const explained = [
    ...(await explanationsOf('graded', 'mine')),
    ...(await explanationsOf('graded', 'mine', 2)),
  ];
  expect(explained).toHaveLength(32);
  const retraced = new Set();
  for (const { id, stages } of explained) {
    for (const { stage, part, value } of project.query(
      'SELECT * FROM reward_history WHERE rollout_id = ? AND part IS NOT NULL',
      id,
    ))
      expect(stages[stage][part]).toEqual({ value: near(value), reason: expect.stringMatching(/\w.*\.$/) });

    for (const { stage, reward, advantage } of project.query(
      'SELECT * FROM advantage_history WHERE rollout_id = ?',
      id,
    )) {
      const { mean, divisor = { value: 1 }, ...terms } = stages[stage];
      expect(terms.advantage.value).toEqual(near(advantage));
      if (!mean) continue;
      expect(terms.reward.value).toEqual(near(reward));
      expect(mean.value).toEqual(near(reward - advantage * divisor.value));
      retraced.add(stage);
    }
  }
  expect([...retraced].sort()).toEqual([
    'batch',
    'by-length',
    'by-pairs',
    'by-score',
    'covered',
    'equal',
    'plain',
    'unscaled',
  ]);

  for (const { stages } of explained) {
    const [won, tied, , comparisons] = numbersIn(stages.paired.judge.reason);
    expect(stages.paired.judge.value).toEqual(near((won + tied / 2) / comparisons));
    if (stages.scored.judge)
      expect(numbersIn(stages.scored.judge.reason)[0] / 10).toBe(stages.scored.judge.value);
    expect(stages.voted.correctness.reason.includes('" matches the pseudo-label')).toBe(
      stages.voted.correctness.value === 1,
    );
    expect(stages.gold.correctness.reason.includes('" matches gold')).toBe(
      stages.gold.correctness.value === 2,
    );
    expect(stages.long.correctness.reason).toContain('length.js');
    expect(stages.centred.advantage.reason).toContain('centre.js returned it, given the group, gold');
  }
  const shared = explained.filter(({ stages }) => /Shapley/.test(stages.covered.reward.reason));
  expect(shared.length).toBeGreaterThan(2);
  for (const { stages } of shared)
    expect(numbersIn(stages.covered.reward.reason).slice(-2)).toEqual([
      stages.covered.reward.value,
      stages.soft.correctness.value,
    ]);

  for (const width of [800, 1100, 1600]) {
    await page.setViewportSize({ width, height: 900 });
    expect(await page.evaluate(layoutFaults)).toEqual([]);
  }
});

it.each([
  ['graded', 'scored', /judge's reply/],
  ['graded', 'theirs', /not trained on. It is read by soft/],
  ['taught', 'a-rollouts', /Supervised training imitates/],
])('says why %s has no reward for %s', async (run, stage, sentence) => {
  expect((await explanationsOf(run, stage))[0].text).toMatch(sentence);
});

it("shows a judge's replies beside the rollouts, and leads from a reward to the reply that gave it", async () => {
  const [{ id, reply, sample }] = project.query(`SELECT judged.id, judged.sample, replies.id AS reply
    FROM rollout_history judged JOIN rollout_history replies ON replies.rival_id = judged.id
    WHERE judged.run = 'graded' AND replies.stage = 'scored' AND replies.answer IS NOT NULL`);
  await page.setViewportSize({ width: 1280, height: 900 });
  await page.goto(`/rollouts/${id}`);
  await page.locator('.marked').getByRole('button', { name: 'why' }).click();
  await page.getByRole('group', { name: 'scored', exact: true }).getByRole('link').click();
  await page.waitForURL(new RegExp(`rollout=${reply}\\b`));

  const replies = page.getByRole('region', { name: 'scored', exact: true });
  expect(await replies.locator('.summary').textContent()).toContain('scored, judging mine');
  expect(await replies.locator('.marked').textContent()).toMatch(new RegExp(`Score: \\d.*judged ${sample}`));

  const [pair] = await page.getByRole('region', { name: 'paired', exact: true }).locator('.rollout').all();
  await pair.getByRole('button', { name: 'prompt' }).click();
  const shown = [
    ...(await pair.locator('.prompt').textContent()).matchAll(/<response-\w+>([^]*?)<\/response/g),
  ];
  const samples = /judged (\d) as A and (\d) as B/.exec(await pair.textContent()).slice(1);
  const mine = await page
    .getByRole('region', { name: 'mine', exact: true })
    .locator('.body > .text')
    .allTextContents();
  expect(shown.map(([, text]) => text.trim())).toEqual(samples.map((at) => mine[at].trim()));
  for (const group of await page.locator('.group').all()) {
    const { x, width } = await group.boundingBox();
    expect(x + width).toBeLessThanOrEqual(1280);
  }
});

it("gives Agon's roles and leaks, and what each challenge earned against its draft", async () => {
  const explained = await explanationsOf('duel', 'challenges');
  expect((await texts('.summary .pill')).slice(0, 2)).toEqual(['drafter', 'challenger']);
  const stored =
    project.query(`SELECT own.id, own.correct, own.leaked, draft.correct AS draft FROM rollout_history own
    JOIN rollout_history draft ON draft.id = own.rival_id WHERE own.run = 'duel'`);
  expect(await page.getByText('answer leaked').count()).toBe(stored.filter(({ leaked }) => leaked).length);
  const word = (correct) => (correct ? 'right' : 'wrong');
  for (const { id, correct, draft } of stored) {
    expect(explained.find((one) => one.id === id).stages['challenge-rewards'].conversion).toEqual({
      value: Number(correct && !draft),
      reason: expect.stringContaining(
        `It was ${word(correct)}, and the draft that it read was ${word(draft)}.`,
      ),
    });
  }
});

it('shows the turns of a conversation', async () => {
  const [{ id }] = project.query("SELECT rollout_id AS id FROM turn_history WHERE run = 'talk' AND turn = 2");
  await page.goto(`/rollouts/${id}`);
  const turns = project.query('SELECT role, text FROM turn_history WHERE rollout_id = ? ORDER BY turn', id);
  await eventually(() => texts('.marked .role')).toEqual(turns.map(({ role }) => role));
  expect((await texts('.marked .turn .text'))[1]).toBe('Are you <b>sure</b>?');
});

it("shows a screen's forecast, and then beside what the run reached", async () => {
  const { forecast } = await project.json('show', 'talk-screen');
  const percents = (shares) =>
    shares.filter((share) => share !== null).map((share) => Math.round(100 * share));
  const expected = forecast.map(({ start, accuracy, low, high, own_vote }) =>
    percents([start, accuracy, low, high, own_vote.accuracy]),
  );
  const shown = async () => (await rowsOf('Forecast')).map((row) => row.flatMap(numbersIn));
  await page.goto('/runs/talk');
  const reached = project.query(
    "SELECT avg(correct) AS share FROM rollout_history WHERE run = 'talk' GROUP BY policy",
  );
  expect(await shown()).toEqual(expected.map((row, at) => [...row, ...percents([reached[at].share])]));
  await page.getByRole('link', { name: 'talk-screen' }).click();
  await page.getByRole('region', { name: 'Pairs' }).waitFor();
  expect(await shown()).toEqual(expected);
});

it("accounts for a real round's time as shard_history does, with an update's steps in a row", async () => {
  await page.goto('/runs/duel/rounds/1/timeline');
  const stored =
    project.query(`SELECT iif(step LIKE '%/measure', step, stage) AS name, sum(seconds) AS seconds
    FROM shard_history WHERE run = 'duel' AND round = 1 GROUP BY 1`);
  const shown = (await rowsOf('Stages')).map(([name, , time]) => [name, ...numbersIn(time)]);
  expect(Object.fromEntries(shown)).toEqual(
    Object.fromEntries(
      stored.map(({ name, seconds }) => [name, expect.closeTo(seconds, seconds < 10 ? 2 : 1)]),
    ),
  );

  const steps = page.getByRole('region', { name: 'Stages' }).getByTitle(/^drafter-update\/step/);
  const spans = await steps.evaluateAll((bars) =>
    bars.map(({ style }) => [style.left, style.width].map(parseFloat)),
  );
  expect(spans).toHaveLength(2);
  expect(spans[1][0]).toBeCloseTo(spans[0][0] + spans[0][1], 2);
});
