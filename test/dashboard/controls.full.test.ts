/** In Chromium, each control and link does what it says, or says why it cannot. */
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { tryLock } from '../../runtime/lock.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { Project } from '../support/project.js';
import { advanceSyntheticRun, startSyntheticRun } from '../support/synthetic-run.js';
import { CONVERSATIONS, plantPuzzles } from './puzzles.js';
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
let db;

beforeAll(async () => {
  const duel = project.experiment('duel', { method: 'agon', rounds: 1, evaluation: { skipStart: true } });
  await project.succeed('screen', duel, '--problems', '4');
  await project.succeed('run', duel);
  ({ db } = openOrCreateWorkspace(project.home));
  plantPuzzles(db);
});
afterAll(() => project.remove());
visitEachTest(() => project.home);

const link = (name) => page.getByRole('link', { name, exact: true });
const control = (label) => page.getByLabel(label, { exact: true });
const options = (label) => control(label).locator('option').allTextContents();
const alerts = () => texts('[role=alert]');
const type = async (field, text) => {
  await field.fill(text);
  await page.keyboard.press('Enter');
};
/** Whether its top is in the window, and it is not cut off at a side. */
const isInView = (locator) =>
  locator.evaluate((element) => {
    const { top, left, right } = element.getBoundingClientRect();
    return top >= 0 && top < innerHeight - 100 && left >= 0 && right <= innerWidth;
  });

describe('search', () => {
  const exact = () => control('Exact text');
  async function countOf(text) {
    await type(page.getByRole('searchbox'), text);
    await page.getByRole('heading', { name: `Search: ${text}`, exact: true }).waitFor();
    await settled();
    return numbersIn(await page.locator('.count').textContent())[0];
  }

  it.each([
    ['calculator', ['calculator']],
    ['OVERFLOW answer calculator', ['calculator', 'Overflow', 'answer']],
    ['26 * 7', ['26 * 7']],
  ])('finds %s in any turn of a conversation', async (text, marks) => {
    await page.goto('/search?run=chat');
    expect(await countOf(text)).toBe(CONVERSATIONS);
    const hit = page.locator('.hits a').first();
    expect(await hit.locator('mark').allTextContents()).toEqual(marks);
    await hit.click();
    await eventually(() => texts('.marked .turn mark')).toEqual(marks);
  });

  it('counts a conversation once', async () => {
    await page.goto('/search?run=chat');
    expect(await countOf('answer')).toBe(128);
  });

  it('chooses exact text only until the reader has chosen', async () => {
    await page.goto('/search?run=chat');
    await countOf('26 * 7');
    expect(await exact().isChecked()).toBe(true);
    expect(await countOf('Calculator')).toBe(CONVERSATIONS);
    await exact().check();
    expect([await countOf('CALCULATOR'), await exact().isChecked()]).toEqual([0, true]);
    await exact().uncheck();
    expect([await countOf('26 + 7'), await exact().isChecked()]).toEqual([CONVERSATIONS, false]);
  });

  it('ignores case despite punctuation, and takes quotes as the bounds of a phrase', async () => {
    await page.goto('/search?run=chat');
    for (const text of ['let me CHECK.', '“let me”', '"Let me" 26 * 7', '"name": "calculator"'])
      expect([text, await countOf(text)]).toEqual([text, CONVERSATIONS]);
    await page.goto('/search?run=chat&exact=1');
    expect([await countOf('"me check"'), await countOf('"check me"')]).toEqual([CONVERSATIONS, 0]);
  });

  it('takes numbers as the page prints them, and blames no link for one that was typed', async () => {
    allowFaults(/400/);
    await page.goto('/search?run=chat&q=calculator');
    await type(control('Round'), 'last');
    await eventually(alerts).toEqual([
      expect.stringMatching(/^The value of "round" is wrong. Give a number/),
    ]);
    await type(control('Round'), '<3,000');
    await type(control('Reward'), '>−0.5');
    await eventually(address).toContain('reward=');
    await settled();
    expect(await alerts()).toEqual([]);
    await eventually(() => texts('.count')).toEqual([`${CONVERSATIONS} rollouts match.`]);
  });
});

describe('a sweep', () => {
  it('keeps a run that collapsed and was rolled back, but does not count it', async () => {
    await page.goto('/runs/shaky');
    await page.getByRole('link', { name: 'rates' }).click();
    await page.getByText('3 arms and 3 runs').waitFor();
    await page
      .getByRole('region', { name: 'Arms' })
      .getByRole('link', { name: 'cancelled · collapse' })
      .click();
    await eventually(address).toBe('/runs/shaky#collapses');

    await page.goto('/?status=collapsed&open=rates&q=rates');
    await eventually(() => texts('.runs .name a')).toEqual(['rates', 'shaky']);
  });

  it('names the baseline that is in use', async () => {
    allowFaults(/404/);
    await page.goto('/sweeps/rates');
    for (const [isCompleted, arm] of [
      [false, 'low'],
      [true, 'middle'],
    ]) {
      await control('Completed runs only').setChecked(isCompleted);
      await page.getByText(`Differences are from ${arm}`).waitFor();
      expect(await control('Baseline').locator(':checked').textContent()).toBe(arm);
    }
    expect(await options('Baseline')).toEqual(['middle', 'high']);
    await page.goto('/sweeps/rates?completed=1&baseline=low');
    await eventually(alerts).toEqual([
      'The baseline low has no completed run. Choose another "Baseline", or untick "Completed runs only".',
    ]);
  });

  it('takes a number with a comma, and names its control when no arm came so far', async () => {
    allowFaults(/404/);
    await page.goto('/sweeps/rates?by=tokens&metric=train/pass@1');
    await type(control('At'), '10,000');
    await page.getByText('at 10,000 tokens').first().waitFor();
    await type(control('At'), '9,000,000');
    await eventually(alerts).toEqual([expect.stringMatching(/Choose another "At"\.$/)]);
    await eventually(() => options('Metric')).toContain('train/reward');
  });
});

describe("a run's problems", () => {
  it('are as many in a slice as it says', async () => {
    await page.goto('/runs/once/problems?by=topic&q=sum/1');
    const [[value, , problems, , , , , atEnds]] = await rowsOf('Slices');
    expect(Number(atEnds)).toBeLessThan(Number(problems));
    await link(value).first().click();
    await page.getByRole('heading', { name: `${problems} of 120 problems drawn` }).waitFor();
  });

  it.each([
    ['once', 'loss', /None of these problems was scored in two rounds/],
    ['once', 'gain', /None of these problems was scored in two rounds/],
    ['duel', 'wrong-label', /No vote gave these problems a pseudo-label/],
  ])('of %s say why they are not sorted by %s', async (run, order, sentence) => {
    await page.goto(`/runs/${run}/problems`);
    await rowsOf('Problems');
    expect(await texts('.notice')).toEqual([]);
    await control('Sort by').selectOption(order);
    expect(await page.locator('.notice').textContent()).toMatch(sentence);
  });

  it('are offered only columns that slice them, even after a refusal', async () => {
    allowFaults(/404/);
    await page.goto('/runs/once/problems');
    await eventually(() => options('Slice by')).toEqual(['nothing', 'topic']);
    await page.goto('/runs/once/problems?by=source');
    await eventually(alerts).toEqual([expect.stringContaining('has 120 values')]);
    await control('Slice by').selectOption('topic');
    expect(await rowsOf('Slices')).toHaveLength(4);
  });
});

describe("Agon's run", () => {
  it('says which group of an evaluation drafts, and shows each beside its challenge', async () => {
    await page.goto('/runs/duel/rounds/1?split=sums&index=1');
    const [[, , right]] = await rowsOf('Index');
    expect(right.replace(/ \d\/2/g, '')).toBe('a as drafter, b as challenger, b as drafter, a as challenger');
    await page.getByRole('link', { name: 'Follow through the rounds' }).first().click();
    await page.locator('.timeline').waitFor();

    for (const path of [address(), '/runs/duel/rounds/1?split=sums']) {
      await page.goto(path);
      const groups = page.locator('.groups').first().locator('.group');
      await eventually(() => groups.locator('.summary .pill').allTextContents()).toEqual([
        ...['drafter', 'challenger'],
        ...['drafter', 'challenger'],
      ]);
      for (const width of [800, 1100, 1280]) {
        await page.setViewportSize({ width, height: 900 });
        const boxes = await Promise.all((await groups.all()).map((group) => group.boundingBox()));
        expect(Math.max(...boxes.map((box) => box.x + box.width))).toBeLessThan(width);
        expect([boxes[1].y, boxes[3].y]).toEqual([boxes[0].y, boxes[2].y]);
      }
    }
  });

  it('charts its evaluation after a draft too', async () => {
    await page.goto('/runs/duel');
    await eventually(() => texts('.chart .metric')).toContain('eval/sums/cascade/pass@1 ');
  });

  it('has no forecast, since it uses no votes, though its screen has one', async () => {
    await page.goto('/runs/duel-screen');
    await rowsOf('Forecast');
    await page.goto('/runs/duel');
    await page.locator('.chart').first().waitFor();
    await settled();
    expect(await page.getByText('Forecast').count()).toBe(0);
  });
});

describe('curves', () => {
  it('bring a chart that is added into view', async () => {
    await page.setViewportSize({ width: 700, height: 600 });
    await page.goto('/runs/steady');
    const [metric] = await control('Metric').selectOption({ index: 0 });
    await page.getByRole('button', { name: 'Add chart' }).click();
    const chart = page.locator('.chart', { has: page.getByTitle(metric, { exact: true }) });
    await eventually(() => isInView(chart)).toBe(true);
  });

  it.each([
    ['/runs/steady', 'from=7', ['round 7', 'round 12']],
    ['/runs/steady', 'to=5', ['round 1', 'round 5']],
    ['/sweeps/rates', 'completed=1&from=7', ['round 7', 'round 12']],
    ['/sweeps/rates', 'completed=1&to=5', ['round 1', 'round 5']],
  ])('of %s take %s alone', async (path, zoom, ends) => {
    await page.goto(`${path}?metric=train/reward&${zoom}`);
    for (const [at, key] of ['Home', 'End'].entries()) {
      await eventually(async () => {
        await page.getByRole('application').first().press(key);
        return page.locator('.cursor').first().textContent();
      }).toBe(ends[at]);
    }
  });

  it.each([
    ['from=soon', /"from" is wrong/],
    ['from=9&to=3', /less than "to"/],
  ])('say what is wrong with %s', async (zoom, sentence) => {
    await page.goto(`/runs/steady?${zoom}`);
    await eventually(alerts).toEqual([expect.stringMatching(sentence)]);
    await link('Show all rounds').click();
    await eventually(alerts).toEqual([]);
  });

  it('of many rounds are drawn in their full colour', async () => {
    await page.goto('/runs/long?metric=train/pass@1');
    const solidPixels = () =>
      page.locator('.chart').evaluate((chart) => {
        const canvas = chart.querySelector('canvas');
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        const colour = getComputedStyle(chart.querySelector('.legend svg')).stroke.match(/\d+/g);
        const isSolid = (at) =>
          [...colour, 255].every((level, part) => Math.abs(data[at + part] - level) < 8);
        return data.filter((_, at) => at % 4 === 0 && isSolid(at)).length;
      });
    await eventually(solidPixels).toBeGreaterThan(200);
  });
});

describe('a collapse', () => {
  it.each([
    ['/?open=rates&q=shaky', 'collapse'],
    ['/runs/shaky', 'collapse'],
    ['/sweeps/rates', '1 collapsed'],
    ['/sweeps/rates', 'collapsed'],
  ])('is reached from %s by the pill "%s"', async (path, pill) => {
    await page.setViewportSize({ width: 700, height: 600 });
    await page.goto(path);
    await link(pill).first().click();
    await eventually(() => isInView(page.locator('.collapse').first())).toBe(true);
  });

  it('is not said to be absent while the server still looks', async () => {
    let isLooking = true;
    await page.route('**/api/runs', async (route) => {
      const runs = await (await route.fetch()).json();
      await route.fulfill({ json: runs.map((run) => ({ ...run, collapsed: isLooking ? null : false })) });
    });
    await page.goto('/?status=collapsed');
    await eventually(() => texts('.notice, .empty')).toEqual([expect.stringMatching(/^Still looking/)]);
    isLooking = false;
    await eventually(() => texts('.notice, .empty')).toEqual(['No run passes the filter.']);
    await page.unrouteAll({ behavior: 'wait' });
  });
});

it.each([
  ['/runs/shaky', 'calibrate'],
  ['/runs/failed', 'maxTokens'],
  ['/sweeps/rates', 'maxTokens'],
])('shows the keys in the advice of %s as code', async (path, key) => {
  await page.goto(path);
  await eventually(() => texts('code')).toContain(key);
  expect(await page.locator('main').innerText()).not.toContain('`');
});

it.each([
  ['', '.rollout'],
  ['?page=2', '.rollout'],
  ['/timeline', '.track'],
])('fills in rounds/2%s, which was opened before the run came to it', async (rest, content) => {
  allowFaults(/404/);
  const host = tryLock(project.home);
  onTestFinished(() => host.release());
  const name = `live-${rest.length}`;
  const run = startSyntheticRun(db, { name, rounds: 2, problems: 9, settings: { data: { eval: null } } });
  await page.goto(`/runs/${name}/rounds/2${rest}`);
  await eventually(alerts).toEqual([expect.stringContaining('this page follows it')]);
  advanceSyntheticRun(db, run);
  await page.locator(content).first().waitFor();
  expect(await alerts()).toEqual([]);
});

it("leads back to the reader's page of a round, and to the problem on it", async () => {
  const last = page.locator('.problem').last();
  await page.goto('/runs/once/rounds/3?page=2');
  const id = await last.locator('.id').textContent();
  const rollout = await last.locator('.sample').first().getAttribute('href');
  const isBack = async () => {
    await eventually(address).toMatch(/^\/runs\/once\/rounds\/3\?.*page=2/);
    await eventually(() => page.locator('.problem').count()).toBe(4);
  };

  await link('Timeline').click();
  await link('Rollouts').click();
  await isBack();
  await last.getByRole('link', { name: 'Follow through the rounds' }).click();
  await link('All of round 3').click();
  await isBack();
  await eventually(() => isInView(last)).toBe(true);
  await page.goto(rollout);
  await link('All problems').click();
  await isBack();
  await eventually(() => isInView(last)).toBe(true);
  expect(await last.locator('.id').textContent()).toBe(id);
});

it('keeps the ticks in the list on Back', async () => {
  await page.goto('/');
  for (const run of ['once', 'long']) await control(`Overlay ${run}`).check();
  await link('Overlay 2 runs').click();
  await page.locator('.chart').first().waitFor();
  await page.goBack();
  await link('Overlay 2 runs').waitFor();
  expect(await page.getByRole('checkbox', { checked: true }).count()).toBe(2);
});
