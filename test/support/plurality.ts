/** Co-RL as a user would write it: the two files of a stage in docs/custom.md. */
import { expect } from 'vitest';
import { filesOf } from '../docs/pages.js';

/** Trains `co-rl` and the custom vote, kills the second in round 2, and resumes it. */
export async function expectVoteToEqualCoRl(project) {
  for (const name of ['vote.ts', 'vote.yaml']) project.write(name, filesOf('docs/custom.md')[name]);
  const settings = { rounds: 6, data: { eval: null }, guard: 'off' };
  await project.succeed('run', project.experiment('built-in', settings));

  const killed = project.start([
    'run',
    project.experiment('own', settings, { method: null, stages: 'vote.yaml' }),
  ]);
  await project.until("SELECT 1 FROM reward_history WHERE run = 'own' AND round = 2");
  killed.child.kill('SIGKILL');
  await killed.ended;
  expect(project.query("SELECT rounds_done FROM run_history WHERE run = 'own'")[0].rounds_done).toBeLessThan(
    6,
  );
  await project.succeed('resume', 'own');

  const history = project.history('own');
  expect(history.rollouts.some(({ advantage }) => advantage > 0)).toBe(true);
  expect(history).toEqual(project.history('built-in'));
}
