import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { packageFile } from '../../../system/installation.js';
import { compiled } from '../../support/script.js';
import { userFiles } from '../../support/user-files.js';

/** It runs inside the package, and so starts the package's own threads and Python. */
const SCRIPT = `
  import { taskSchema } from './spec/task.js';
  import { createTask } from './tasks/create-task.js';

  const problem = { id: '1', text: 'Capital of France?', columns: { test_list: ['assert f() == 1'] } };
  const gold = { answer: 'Paris', columns: {} };
  const results = [];
  for (const [settings, text] of JSON.parse(process.argv[2])) {
    const task = await createTask(taskSchema.parse(settings));
    const reading = await task.read(problem, { text, stop: 'end' });
    const rollout = { text, stop: 'end', prompt: '', tokenIds: [1, 2], ...reading };
    const own = await task.reward?.(problem, gold, [rollout], { step: 0, steps: 1, epoch: 0 });
    results.push({ answer: reading.answer, rewards: own?.parts });
    await task.close();
  }
  console.log(JSON.stringify(results));`;

function documented(language: string): string {
  const page = readFileSync(packageFile('docs', 'custom.md'), 'utf8');
  return page.split(`\`\`\`${language}\n`)[1].split('```')[0];
}

it("runs the manual's examples and a program from the packed package", () => {
  const path = userFiles({
    'task.ts': documented('ts'),
    'rewards.py': documented('python'),
  });
  const run = (program: string, args: string[], cwd = path()) =>
    execFileSync(program, args, { cwd, encoding: 'utf8' }).trim();
  const archive = run('npm', ['pack', '--silent', '--ignore-scripts', packageFile()]);
  mkdirSync(path('node_modules/cohort-rl'), { recursive: true });
  run('tar', ['-xzf', archive, '--strip-components=1', '-C', 'node_modules/cohort-rl']);
  symlinkSync(packageFile('node_modules'), path('node_modules/cohort-rl/node_modules'));
  const script = path('node_modules/cohort-rl/main.js');
  writeFileSync(script, compiled(SCRIPT));

  const cases = [
    [{ kind: 'custom', module: 'task.ts' }, 'City: PARIS'],
    [{ kind: 'custom', reward: 'rewards.py:both' }, 'It is Paris.'],
    [{ kind: 'code' }, 'def f(): return 1'],
  ];
  expect(JSON.parse(run(process.execPath, [script, JSON.stringify(cases)]))).toEqual([
    { answer: 'PARIS', rewards: [{ correctness: 1, length: -0.002 }] },
    { answer: 'It is Paris.', rewards: [{ correctness: 1, length: -0.002 }] },
    { answer: '[1]' },
  ]);
});
