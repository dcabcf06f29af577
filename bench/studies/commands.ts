/** Runs cohort's own commands for a study. Each study has a workspace, so a second call goes on where the first stopped. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Forecasts } from '../../analysis/forecast.js';
import { packageFile } from '../../system/installation.js';

/** Where the studies keep what they make, under the folder that npm runs them in. The sweep files name models in it. */
export function made(...path: string[]): string {
  return resolve('.studies', ...path);
}

/** Returns what the command printed. Its progress goes to the terminal. */
export async function cohort(study: string, ...args: string[]): Promise<string> {
  const line = [packageFile('dist', 'cli', 'main.js'), ...args, '--home', made('workspaces', study)];
  const child = spawn(process.execPath, line, { stdio: ['ignore', 'pipe', 'inherit'] });
  const [printed] = await Promise.all([text(child.stdout), once(child, 'close')]);
  if (child.exitCode !== 0) throw new Error(`cohort ${args.join(' ')} exited with ${child.exitCode}.`);
  return printed;
}

export async function cohortJson<T>(study: string, ...args: string[]): Promise<T> {
  return JSON.parse(await cohort(study, ...args, '--json')) as T;
}

/** Screens the experiment, unless the study's workspace has done so. */
export async function screened(study: string, experiment: string): Promise<Forecasts> {
  const name = `${study}-screen`;
  const runs = await cohortJson<{ run: string; status: string }[]>(study, 'ls');
  const begun = runs.find(({ run }) => run === name);
  if (!begun) return cohortJson(study, 'screen', experiment, '--name', name);
  return cohortJson(study, begun.status === 'completed' ? 'show' : 'resume', name);
}

export async function sweep(study: string): Promise<void> {
  await cohort(study, 'sweep', resolve('experiments', 'studies', `${study}.yaml`));
}

export async function printComparison(study: string, metrics: string[], ...flags: string[]): Promise<void> {
  const chosen = metrics.flatMap((metric) => ['--metric', `eval/held-out/${metric}`]);
  console.log(await cohort(study, 'compare', study, ...chosen, ...flags));
}
