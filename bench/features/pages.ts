/**
 * The entries of the dashboard's pages. Each is a first visit in headless Chromium, to a new `cohort ui`. It lasts, by
 * the page's own clock, from the start of navigation until all requests are answered and the last change is drawn.
 * What a page asks for later is left out, such as the collapse flags in the list of runs and on a sweep's page.
 */
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { launchChromium, serveDashboard } from '../../test/support/browser.js';
import { usageOf } from '../watched.js';
import type { Entry } from './entry.js';
import { SIZES, withDatabase } from './inputs.js';
import type { Timing } from './timing.js';

const PATIENCE_MS = 300_000;

const NOTE_LAST_DRAWING = `
  const note = () => requestAnimationFrame(() => setTimeout(() => (window.drawnAt = performance.now())));
  new MutationObserver(note).observe(document, { childList: true, subtree: true });`;

const OF_THE_HISTORY = {
  run: '/runs/long',
  round: '/runs/long/rounds/MIDDLE?index=1',
  timeline: '/runs/long/rounds/MIDDLE/timeline',
  problems: '/runs/long/problems?sort=gain&by=topic',
  problem: '/runs/long/problem?id=sum/5',
  compare: '/compare?run=long&run=short',
  'search: a word of every rollout': '/search?q=answer',
  'search: exact text of no rollout': '/search?q=26+*+7&exact=1',
};

const OF_THE_SWEEP = {
  runs: '/',
  sweep: '/sweeps/grid',
  'sweep: every round by tokens': '/sweeps/grid?metric=train/pass@1&by=tokens',
};

/** The labels are the gold of the history's first problems. */
const LABEL_TASK = { kind: 'label', labels: Array.from({ length: 150 }, (_, at) => String(100 + at)) };

const needs = { program: process.env.COHORT_CHROMIUM ?? 'chromium' };

export const PAGES: Entry[] = [
  ...Object.entries(OF_THE_HISTORY).map(([name, path]): Entry => ({
    name: `page ${name}`,
    size: SIZES.history,
    needs,
    async time(inputs) {
      const { folder, rounds } = await inputs.history();
      return visit(folder, path.replace('MIDDLE', String(Math.ceil(rounds / 2))));
    },
  })),
  {
    name: 'page answers',
    size: SIZES.history,
    needs,
    async time(inputs) {
      const folder = inputs.copyOf((await inputs.history()).folder);
      const labelling = 'UPDATE runs SET experiment = json_patch(experiment, ?)';
      withDatabase(folder, (db) => db.prepare(labelling).run(JSON.stringify({ task: LABEL_TASK })));
      return visit(folder, '/runs/long/answers');
    },
  },
  ...Object.entries(OF_THE_SWEEP).map(([name, path]): Entry => ({
    name: `page ${name}`,
    size: SIZES.sweep,
    needs,
    time: async (inputs) => visit(await inputs.sweep(), path),
  })),
];

let browser: Browser | undefined;

export async function closeBrowser(): Promise<void> {
  await browser?.close();
}

/** The processor time and the memory are the server's. */
async function visit(folder: string, path: string): Promise<Timing> {
  browser ??= await launchChromium();
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const dashboard = await serveDashboard(join(folder, '.cohort'));
  try {
    const refused: string[] = [];
    page.on('response', (response) => response.status() >= 400 && refused.push(response.url()));
    await page.addInitScript(NOTE_LAST_DRAWING);
    await page.request.get(dashboard.printed);
    const before = usageOf(`${dashboard.pid}`);
    await page.goto(dashboard.url + path, { waitUntil: 'networkidle', timeout: PATIENCE_MS });
    if (refused.length > 0) throw new Error(`The dashboard refused ${refused.join(', ')}`);
    const after = usageOf(`${dashboard.pid}`);
    return {
      seconds: (await page.evaluate<number>('window.drawnAt')) / 1000,
      processorSeconds: (after.processorMs - before.processorMs) / 1000,
      peakMegabytes: Math.round(after.bytes / 1e6),
    };
  } finally {
    await page.close();
    await dashboard.stop();
  }
}
