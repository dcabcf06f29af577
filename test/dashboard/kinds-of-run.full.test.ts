/** What Chromium shows of runs on labels, without gold, on rewrites, from a teacher and ahead, against the public views. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Project } from '../support/project.js';
import { FEW_LABELS, MANY_LABELS, PICTURE_WIDTHS, SECRET, trainEveryKind } from './kinds-of-run.js';
import { layoutFaults } from './layout-faults.js';
import {
  address,
  allowFaults,
  eventually,
  numbersIn,
  page,
  rowsOf,
  settled,
  texts,
  visitEachTest,
} from './visit.js';

const project = new Project();

beforeAll(() => trainEveryKind(project));
afterAll(() => project.remove());
visitEachTest(() => project.home);

const link = (name) => page.getByRole('link', { name, exact: true });
const pageText = () => page.locator('main').textContent();
/** The page gives three or four digits. */
const near = (value) => expect.toSatisfy((shown) => Math.abs(shown - value) <= 6e-3 * Math.abs(value));

async function open(path, selector = '.card') {
  await page.goto(path);
  await page.locator(selector).first().waitFor();
  await settled();
}

/** Of the first chart: each line's label and its latest value. */
async function legend() {
  const entries = page.locator('.chart').first().locator('.legend li');
  return Object.fromEntries(
    await entries.evaluateAll((items) =>
      items.map(({ children }) => [children[1].textContent, Number(children[2].textContent)]),
    ),
  );
}

/** Opens the explanation of the first rollout that meets the condition. */
async function explain(run, condition) {
  const [rollout] = project.query(`SELECT * FROM rollout_history own WHERE run = ? AND ${condition}`, run);
  await page.goto(`/rollouts/${rollout.id}`);
  await page.locator('.marked').getByRole('button', { name: 'why' }).click();
  await page.locator('.explanation .term').first().waitFor();
  return { ...rollout, why: await page.locator('.explanation').textContent() };
}

describe("a label task's answers", () => {
  const sharesOf = (run, round) =>
    Object.fromEntries(
      project
        .query(
          "SELECT * FROM answer_history WHERE run = ? AND round = ? AND split = 'train' AND policy = 'a'",
          run,
          round,
        )
        .map(({ answer, share }) => [answer, near(share)]),
    );

  /** Each cell of a's matrix that is not empty, as gold, answer and count. */
  async function cells() {
    await settled();
    const found = await page
      .getByRole('region', { name: 'Confusion of a' })
      .locator('td a')
      .evaluateAll((links) =>
        links.map((cell) => [
          cell.closest('tr').cells[0].textContent,
          cell.closest('table').rows[0].cells[cell.parentElement.cellIndex].textContent,
          Number(cell.textContent),
        ]),
      );
    return found.sort();
  }

  const storedCells = (condition) =>
    project
      .query(
        `SELECT 'kind ' || substr(gold, 6) AS label, answer, count(*) AS rollouts
         FROM rollout_history JOIN problem_history USING (run, split, problem_id)
         WHERE run = 'many' AND policy = 'a' AND gold IS NOT NULL AND ${condition} GROUP BY 1, 2`,
      )
      .map(Object.values)
      .sort();

  it('have their shares charted, and no matrix without gold', async () => {
    await page.goto('/runs/unlabelled');
    await link('Answers').click();
    await page.getByText('none of these problems has a reference answer').waitFor();
    const none = Object.fromEntries(FEW_LABELS.map((label) => [label, 0]));
    expect(await legend()).toEqual({ ...none, ...sharesOf('unlabelled', 2) });
  });

  it('are charted for the labels that rise highest of 75, and for any other that is chosen', async () => {
    await open('/runs/many/answers', '.legend li');
    const charted = Object.keys(await legend());
    expect(charted).toHaveLength(8);
    const peaks = project.query(`SELECT answer, max(share) AS peak FROM answer_history
      WHERE run = 'many' AND split = 'train' GROUP BY 1 ORDER BY 2 DESC`);
    const above = peaks.filter(({ peak }) => peak > peaks[8].peak).map(({ answer }) => answer);
    expect(above.length).toBeGreaterThan(0);
    expect(charted).toEqual(expect.arrayContaining(above));

    const other = MANY_LABELS.find((label) => !charted.includes(label));
    await page.getByLabel('Also chart').selectOption(other);
    await eventually(legend).toMatchObject({ [other]: sharesOf('many', 3)[other] ?? 0 });
  });

  it('are counted against gold, however that is spelled, in the latest rounds or in one', async () => {
    await open('/runs/many/answers', '.matrix');
    const stored = storedCells("split = 'train'");
    expect(await cells()).toEqual(stored);
    const judged = stored.reduce((total, [, , rollouts]) => total + rollouts, 0);
    expect((await texts('.confusion h3'))[0]).toContain(
      `of ${judged} rollouts. ${72 - judged} more have no gold.`,
    );

    await page.getByRole('application').first().press('Home');
    await page.keyboard.press('Enter');
    await page.getByText('Confusion in round 1').waitFor();
    expect(await cells()).toEqual(storedCells("split = 'train' AND round = 1"));

    await link('held').click();
    await page.getByText('Confusion in round 3').waitFor();
    expect(await cells()).toEqual(storedCells("split = 'held' AND round = 3"));
  });

  it('list their commonest mistakes, each with a rollout that made it', async () => {
    await open('/runs/many/answers', '.matrix');
    const [[gold, answer, rollouts]] = await rowsOf('Commonest mistakes of a');
    const mistakes = storedCells("split = 'train' AND NOT correct");
    expect(mistakes).toContainEqual([gold, answer, Math.max(...mistakes.map((cell) => cell[2]))]);
    expect(mistakes).toContainEqual([gold, answer, Number(rollouts)]);

    await page.getByRole('region', { name: 'Commonest mistakes of a' }).getByRole('link').first().click();
    await eventually(() => texts('.marked .answer.wrong')).toEqual([answer]);
    expect((await texts('.gold .text'))[0].slice(-2)).toBe(gold.slice(-2));
  });

  it('say what is left out of a long run with very many labels', async () => {
    await open('/runs/long/answers', '.matrix');
    expect(await pageText()).toMatch(/100 of 110 rounds.*Confusion in rounds 101 to 110.*The 100 labels/);
    expect(await page.locator('.matrix').first().locator('thead span').count()).toBe(100);
    await open('/runs/long/answers?from=20&to=40', '.matrix');
    expect(await pageText()).toContain('Confusion in rounds 31 to 40');
    expect(await pageText()).not.toContain('evenly spaced');
  });

  it.each([
    ['/runs/student/answers', 'No policy of student chooses among labels.'],
    ['/runs/many/answers?round=9', 'Round 9 of many has no finished train rollouts.'],
    ['/runs/many/answers?answer=kind', 'No label is named "kind".'],
  ])('are refused at %s', async (path, message) => {
    allowFaults(/404/);
    await page.goto(path);
    expect(await page.getByRole('alert').textContent()).toContain(message);
  });
});

describe('why', () => {
  const withTally = (condition) => `split = 'train' AND policy = 'a' AND EXISTS (SELECT 1 FROM label_history
    WHERE run = own.run AND round = own.round AND problem_id = own.problem_id AND stage = 'a-rewards' AND ${condition})`;

  it('gives the arithmetic of a calibrated vote', async () => {
    const { round, problem_id, label } = await explain('many', withTally('true'));
    const [{ tally }] = project.query(
      "SELECT tally FROM label_history WHERE run = 'many' AND round = ? AND problem_id = ? AND stage = 'a-rewards'",
      round,
      problem_id,
    );
    const { leaders } = JSON.parse(tally).calibrated;
    const rows = (await rowsOf('Calibrated vote')).map(([answer, ...numbers]) => [
      answer,
      ...numbers.map(Number),
    ]);
    expect(rows).toEqual(
      leaders.map(({ answer, share, usual, score }) => [answer, ...[share, usual, score].map(near)]),
    );
    expect(rows[0][0]).toBe(label);
  });

  it('says that a vote was a tie', async () => {
    const { why } = await explain('reworded', withTally("tally ->> 'tied'"));
    expect(why).toMatch(/The vote was a tie of \d answers, and the earliest won/);
  });

  it('says that a rollout was cut off, and not that it holds no answer', async () => {
    const { why } = await explain('reworded', "stop = 'length' AND answer IS NULL AND label IS NOT NULL");
    expect(why).toContain('It was cut off after 3 tokens');
    expect(why).not.toContain('No answer could be read');
  });

  it("draws each token's advantage under distillation, whose run charts its distance from the teacher", async () => {
    const { tokens, advantage } = await explain('student', 'tokens > 1');
    const byToken = (await texts('.by-token title')).map((title) => numbersIn(title)[1]);
    expect(byToken).toHaveLength(tokens);
    expect(byToken.reduce((total, value) => total + value) / tokens).toBeCloseTo(advantage, 2);
    await open('/runs/student', '.chart');
    expect(await texts('.chart .metric')).toContainEqual(expect.stringContaining('train/teacher-kl'));
  });
});

describe("a run's page", () => {
  it("leads to each policy's best round, the earliest of its highest, once there are two to compare", async () => {
    const best = ['a', 'b'].map(
      (policy) =>
        project.query(
          "SELECT round, value FROM metric_history WHERE run = 'many' AND name = 'eval/held/pass@1' AND policy = ? ORDER BY value DESC, round",
          policy,
        )[0],
    );
    await open('/runs/many', '.best');
    expect((await texts('.best dd')).map(numbersIn)).toEqual(
      best.map(({ round, value }) => [round, near(value)]),
    );
    await page.locator('.best a').last().click();
    await eventually(address).toBe(`/runs/many/rounds/${best[1].round}?split=held`);
    await open('/runs/pictures', '.facts');
    expect(await page.locator('.best').count()).toBe(0);
  });

  it('shows the settings without the notify command, which may hold a secret', async () => {
    await open('/runs/many', '.facts');
    const [settings] = await texts('details pre');
    for (const line of ['notify: (hidden)', 'ahead: 1', 'kind: label']) expect(settings).toContain(line);
    expect(await page.content()).not.toContain(SECRET);
  });
});

it('marks nothing as right or wrong without gold, and says which rewrites were read', async () => {
  await open('/runs/reworded/rounds/1', '.rollout');
  expect(await page.locator('.answer.unjudged').count()).toBeGreaterThan(0);
  expect(await page.locator('.gold, .right, .wrong, .rewrite i').count()).toBe(0);
  const stored = project.query("SELECT rewrite, fallback FROM rewrite_history WHERE run = 'reworded'");
  expect(stored.filter(({ fallback }) => fallback)).toHaveLength(6);
  const shown = await page.getByRole('region', { name: 'b-rollouts' }).locator('.rewrite').allTextContents();
  expect(shown.sort()).toEqual(
    stored
      .map(({ rewrite, fallback }) =>
        fallback ? 'Read as it is, since its rewrite lost a number.' : `Read as${rewrite}`,
      )
      .sort(),
  );
  expect(await page.locator('.rewrite').count()).toBe(12);
  await open('/runs/reworded/problems');
  expect(await pageText()).toContain('no reference answer (gold), and so no accuracy');
});

it("shows a prediction's answers beside the rollouts that gave them", async () => {
  const stored = project.query(
    "SELECT run, label, share FROM label_history WHERE stage = 'prediction' ORDER BY 0 + problem_id",
  );
  await open(`/runs/${stored[0].run}`, '.chart');
  expect(await pageText()).toContain('This run answers a file for cohort predict.');
  await link('Latest rollouts').click();
  const labels = page.getByRole('region', { name: 'a-answers' }).locator('.label');
  await eventually(() => labels.allTextContents()).toEqual(
    stored.map(({ label, share }) =>
      expect.stringContaining(`${label}the prediction, with a confidence of ${Math.round(100 * share)}%`),
    ),
  );
});

it("shows a problem's images in order, on its own page too, and within a narrow window", async () => {
  await page.setViewportSize({ width: 390, height: 900 });
  for (const path of ['/runs/pictures/rounds/1?problem=sum/0', '/runs/pictures/problem?id=sum/0']) {
    await open(path, '.statement img');
    const images = page.locator('.statement img');
    await eventually(() => images.evaluateAll((all) => all.map(({ naturalWidth }) => naturalWidth))).toEqual(
      PICTURE_WIDTHS,
    );
    const { x, width } = await images.first().boundingBox();
    expect(x + width).toBeLessThan(390);
  }
});

describe('a timeline of rounds that overlap', () => {
  it("counts the work of the rounds beside it on each machine, and the round's own time once", async () => {
    await page.goto('/runs/ahead/rounds/2/timeline');
    expect((await rowsOf('Devices')).slice(0, 2)).toEqual([
      ['cuda:0 north', '', '120.0 s', '80.0 s', '40%'],
      ['cuda:0 south', '', '160.0 s', '40.0 s', '20%'],
    ]);
    expect((await rowsOf('Stages')).slice(-2)).toEqual([
      ['round 1', '', '80.0 s', '0', '–'],
      ['round 3', '', '60.0 s', '1', '–'],
    ]);
    const [time, early, , , retries] = await texts('.facts dd');
    expect([time, early, retries]).toEqual(['100.0 s', '90.0 s', '0']);
    expect(
      await page
        .locator('.opened')
        .first()
        .evaluate(({ style }) => style.left),
    ).toBe('50%');

    await link('Later →').click();
    await eventually(async () => (await texts('.facts dd')).at(-1)).toBe('1');
    expect(await page.locator('.events').textContent()).toContain('The engine died.');
  });

  it('has every shard of a real round, whatever went on beside it', async () => {
    await open('/runs/many/rounds/2/timeline', '.span');
    const stored = project.query(
      "SELECT step, shard FROM shard_history WHERE run = 'many' AND round = 2 AND split = 'train'",
    );
    const titles = await page
      .getByRole('region', { name: 'Stages' })
      .locator('.span')
      .evaluateAll((bars) => bars.map(({ title }) => title));
    const own = titles
      .filter((title) => !title.startsWith('round '))
      .map((title) => title.split(', attempt')[0]);
    expect(own.sort()).toEqual(stored.map(({ step, shard }) => `${step}, shard ${shard}`).sort());
  });
});

it.each(['/runs/many', '/runs/many/answers', '/runs/unlabelled/answers', '/runs/ahead/rounds/2/timeline'])(
  'lays %s out with no text over other text',
  async (path) => {
    await open(path);
    for (const width of [390, 1280]) {
      await page.setViewportSize({ width, height: 900 });
      await eventually(() => page.evaluate(layoutFaults)).toEqual([]);
    }
  },
);
