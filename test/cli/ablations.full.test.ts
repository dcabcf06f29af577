/** A sweep through a crash, and its history as other programs read it: TensorBoard, pandas and pyarrow. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, it } from 'vitest';
import { packageFile } from '../../system/installation.js';
import { Project } from '../support/project.js';
import { requirePython, runPython } from '../support/python.js';

const project = new Project();
afterAll(() => project.remove());
project.experiment('tiny', { metrics: { tensorboard: 'logs' } });
project.write('study.yaml', 'experiment: tiny.yaml\nseeds: [1, 2]');
const RUN = 'study-seed1';

const statuses = (sweep: string) =>
  project
    .query('SELECT status FROM run_history WHERE sweep = ? ORDER BY created', sweep)
    .map(({ status }) => status);

async function serveUntilDone(): Promise<void> {
  const { child, ended } = project.start(['serve']);
  await project.until("SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM run_history WHERE status <> 'completed')");
  child.kill('SIGINT');
  await ended;
}

describe('a sweep', () => {
  it('is carried on by serve after its process is killed', async () => {
    const { child, ended } = project.start(['sweep', 'study.yaml']);
    await project.until('SELECT 1 FROM shard_history');
    child.kill('SIGKILL');
    await ended;
    expect(statuses('study')).toEqual(['running', 'queued']);
    await serveUntilDone();
    expect(statuses('study')).toEqual(['completed', 'completed']);
  });

  it('can start from a fork point, where the unchanged variant repeats its parent', async () => {
    project.write(
      'forks.yaml',
      `fork: { run: ${RUN}, round: 1 }\ngrid: { training.learningRate: [0.01, 0.1] }\nconcurrency: 2`,
    );
    const { runs } = await project.json('sweep', 'forks.yaml', '--enqueue');
    expect(statuses('forks')).toEqual(['queued', 'queued']);
    await serveUntilDone();
    const [same, changed] = runs.map(({ run }) => project.digests(run));
    expect(same).toEqual(project.digests(RUN).filter(({ round }) => round >= 1));
    expect(changed.slice(0, 2)).toEqual(same.slice(0, 2));
    expect(changed.at(-1)).not.toEqual(same.at(-1));
  });

  it('gains rounds and seeds, and trains nothing twice', async () => {
    const before = project.query('SELECT * FROM shard_history WHERE run = ?', RUN);
    project.write('study.yaml', 'experiment: tiny.yaml\nset: { rounds: 4 }\nseeds: [1, 2, 3]');
    const { runs } = await project.json('sweep', 'study.yaml');
    expect(runs.map(({ seed, rounds_done }) => [seed, rounds_done])).toEqual([
      [1, 4],
      [2, 4],
      [3, 4],
    ]);
    expect(project.query('SELECT * FROM shard_history WHERE run = ? AND round < 4', RUN)).toEqual(before);
  });
});

describe('the history', () => {
  it('is in TensorBoard once over, through a kill and an extension', async () => {
    const events = await runPython<[string, number, number][]>(
      `
from pathlib import Path
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
[folder] = Path(given["folder"]).iterdir()
reader = EventAccumulator(str(folder), size_guidance={"scalars": 0}, purge_orphaned_data=False).Reload()
result = [[tag, event.step, event.value] for tag in reader.Tags()["scalars"] for event in reader.Scalars(tag)]`,
      { folder: project.path('logs', RUN) },
    );
    const metrics = project.query('SELECT * FROM metric_history WHERE run = ? AND value IS NOT NULL', RUN);
    const found = new Map(events.map(([tag, step, value]) => [`${step} ${tag}`, value]));
    expect(events).toHaveLength(metrics.length);
    expect(found.has('4 train/reward/a')).toBe(true);
    for (const { round, name, policy, stage, value } of metrics) {
      const key = `${round} ${[name, policy].filter(Boolean).join('/')}`;
      expect(found.get(key) ?? found.get(`${key}/${stage}`), key).toBe(Math.fround(value));
    }
  });

  it('goes through pandas to a figure', () => {
    const script = packageFile('examples', 'reward_and_accuracy.py');
    const output = execFileSync(requirePython(), [script, '.cohort/cohort.db', RUN, 'figure.png'], {
      cwd: project.folder,
      encoding: 'utf8',
    });
    const plotted = output.trim().split('\n').slice(1);
    const accuracies = project.query(
      "SELECT value FROM metric_history WHERE run = ? AND name = 'train/pass@1' ORDER BY policy, round",
      RUN,
    );
    expect(plotted.map((line) => Number(line.split(',')[3]))).toEqual(
      accuracies.map(({ value }) => expect.closeTo(value, 9)),
    );
    expect(readFileSync(project.path('figure.png')).subarray(1, 4).toString()).toBe('PNG');
  });

  it('is the same in Parquet, as pyarrow reads it', async () => {
    const sql = 'SELECT * FROM rollout_history JOIN token_history ON rollout_id = id ORDER BY id LIMIT 300';
    await project.succeed('query', sql, '--parquet', 'rollouts.parquet');
    const rows = await runPython(
      `
import pyarrow.parquet
rows = pyarrow.parquet.read_table(given["file"]).to_pylist()
result = [{name: value.hex() if isinstance(value, bytes) else value for name, value in row.items()} for row in rows]`,
      { file: project.path('rollouts.parquet') },
    );
    expect(rows).toHaveLength(300);
    expect(rows).toEqual(await project.json('query', sql));
  });
});
