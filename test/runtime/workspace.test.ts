/**
 * Ordinary handling of a workspace. One real run, whose artifacts lie outside it, is started in a terminal. The tests
 * use it while it is live, then close the terminal, and go on with copies of what is left.
 */
import { execFileSync, spawn } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  truncateSync,
} from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { storeOf } from '../../activities/coordinator/home.js';
import { repair } from '../../activities/coordinator/repair.js';
import { buildIdOf } from '../../system/build-id.js';
import { runNamed } from '../../db/runs.js';
import { packageFile } from '../../system/installation.js';
import { forkRun } from '../../runtime/runs/fork.js';
import { removeRun } from '../../runtime/runs/remove.js';
import { resumeRun } from '../../runtime/runs/resume.js';
import { openWorkspace } from '../../runtime/workspace.js';
import { reviseExperiment } from '../../spec/file/load.js';
import { survivorsOf } from '../support/processes.js';
import { Project } from '../support/project.js';
import {
  COHORT,
  contentsOf,
  environmentOf,
  execute,
  OBEYING_PERMISSIONS,
  whileReadOnly,
} from '../support/workspaces.js';

const project = new Project();
const store = project.path('store');
const SETTINGS = {
  method: 'grpo',
  rounds: 10_000,
  guard: 'off',
  policies: { b: null },
  data: { eval: null },
  training: { entropyBonus: 0.01 },
  storage: { artifacts: store, checkpointGigabytes: 1e-9 },
};
const reporter = { say() {}, onProgress() {} };
let terminal;

const pid = () => Number(readFileSync(project.path('pid'), 'utf8'));

function queryFile(file, sql) {
  const db = new Database(file, { readonly: true });
  try {
    return db.prepare(sql).all();
  } finally {
    db.close();
  }
}

function copyOf(name, ...files) {
  for (const file of files.length > 0 ? files : ['']) {
    cpSync(join(project.home, file), project.path(name, file), { recursive: true });
  }
  return project.path(name);
}

function opened(root) {
  const workspace = openWorkspace(root);
  return { workspace, run: runNamed(workspace.db, 'long') };
}

beforeAll(async () => {
  // As a login shell does, this one passes the hangup on to its job.
  const job = `${COHORT.map((word) => `'${word}'`).join(' ')} run ${project.experiment('long', SETTINGS)}`;
  project.write(
    'shell.sh',
    `trap 'kill -HUP $!' HUP\n${job} &\necho $! > pid\nwait\nwait $!\necho $? > code\n`,
  );
  const env = { ...environmentOf(project), SHELL: '/bin/sh' };
  terminal = spawn('script', ['-qc', 'exec sh shell.sh', '/dev/null'], { cwd: project.folder, env });
  terminal.stdout.resume();
  await project.until('SELECT 1 FROM run_history WHERE rounds_done >= 3');
  // Held still, it takes no time from the tests, and a copy is what a kill would have left.
  process.kill(pid(), 'SIGSTOP');
  copyOf('killed');
  copyOf('killed-without-shm', 'cohort.db', 'cohort.db-wal');
  process.kill(pid(), 'SIGCONT');
});

afterAll(async () => {
  terminal.kill('SIGKILL');
  await survivorsOf(project);
  await project.remove();
});

test('a checkout with the same version and other code is refused by the host, and creates nothing', async () => {
  const checkout = project.path('checkout');
  for (const part of ['dist', 'python', 'migrations', 'package.json']) {
    cpSync(packageFile(part), join(checkout, part), { recursive: true });
  }
  symlinkSync(packageFile('node_modules'), join(checkout, 'node_modules'));
  expect(buildIdOf(checkout)).toBe(buildIdOf(packageFile()));
  appendFileSync(join(checkout, 'python', 'cohort_engine', 'trainer.py'), '# changed\n');

  const changed = [process.execPath, join(checkout, 'dist', 'cli', 'main.js')];
  const { code, stderr } = await execute(project, [...changed, 'run', 'long.yaml', '--set', 'rounds=1']);
  expect(stderr).toMatch(new RegExp(`different code.*process ${pid()} .*checkout`));
  expect(code).toBe(2);
  expect(project.query('SELECT run FROM run_history')).toEqual([{ run: 'long' }]);
});

test('closing the terminal pauses the run, and cohort.db alone then has the whole history', async () => {
  // An open reader, such as the dashboard, keeps SQLite from emptying the log by itself.
  const reader = new Database(join(project.home, 'cohort.db'), { readonly: true });
  reader.prepare('SELECT 1 FROM run_history').all();
  terminal.kill('SIGKILL');
  await expect.poll(() => readFileSync(project.path('code'), 'utf8'), { timeout: 120_000 }).toMatch(/\n/);
  expect(readFileSync(project.path('code'), 'utf8')).toBe('3\n');
  expect(await survivorsOf(project)).toEqual([]);
  reader.close();

  const summary = 'SELECT status, (SELECT count(*) FROM rollout_history) AS rollouts FROM run_history';
  const alone = join(copyOf('alone', 'cohort.db'), 'cohort.db');
  expect(queryFile(alone, summary)).toEqual(project.query(summary));
  expect(project.query(summary)[0].status).toBe('paused');
});

describe('a read-only workspace', () => {
  const reading = (home, ...args) =>
    execute(project, [...OBEYING_PERMISSIONS, ...COHORT, '--home', home, ...args]);

  const backup = () => {
    mkdirSync(project.path('backup'));
    const db = new Database(join(project.home, 'cohort.db'), { readonly: true });
    db.prepare('VACUUM INTO ?').run(project.path('backup', 'cohort.db'));
    db.close();
    return project.path('backup');
  };
  const ofFormat2 = () => {
    mkdirSync(project.path('old'));
    execFileSync('tar', ['-xzf', packageFile('test', 'fixtures', 'format-2.tar.gz')], {
      cwd: project.path('old'),
    });
    return project.path('old', '.cohort');
  };

  test.each([
    ['at rest', () => copyOf('at rest?#', 'cohort.db'), 'paused'],
    ['that is a backup', backup, 'paused'],
    ['whose host was killed', () => project.path('killed'), 'interrupted'],
    ['with a log to recover', () => project.path('killed-without-shm'), 'interrupted'],
    ['of format 2', ofFormat2, 'paused'],
  ])('%s is listed', async (_, make, status) => {
    const home = make();
    const { stdout, stderr } = await whileReadOnly(home, () => reading(home, 'ls', '--json'));
    expect(stderr).toBe('');
    const [listed] = JSON.parse(stdout);
    expect(listed.status).toBe(status);
    expect(listed.rounds_done).toBeGreaterThanOrEqual(2);
  });

  test('is queried, and a command that would change it says why it cannot', async () => {
    const home = copyOf('queried', 'cohort.db');
    const sql = 'SELECT count(*) AS n FROM rollout_history';
    await whileReadOnly(home, async () => {
      expect(JSON.parse((await reading(home, 'query', sql, '--json')).stdout)).toEqual(project.query(sql));
      expect(await reading(home, 'rm', 'long')).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('is read-only'),
      });
    });
  });
});

describe('a copy of a workspace whose artifacts lie elsewhere', () => {
  test("removes a run without deleting the original's files", async () => {
    const before = contentsOf(store);
    const { workspace, run } = opened(copyOf('removing'));
    expect(await removeRun(workspace, run)).toEqual([expect.stringContaining(`stay in ${store}`)]);
    expect(contentsOf(store)).toEqual(before);
  });

  test('trains and prunes in a folder of its own; with the disk full, Ctrl-C still exits with 3', async () => {
    const [{ key, rounds_done: done }] = project.query('SELECT key, rounds_done FROM runs');
    const before = contentsOf(join(store, key));
    const home = copyOf('training');
    const command = project.start(['resume', 'long', '--home', home]);
    await expect.poll(() => command.output.stderr, { timeout: 120_000 }).toContain(`round ${done + 3}/`);
    expect(contentsOf(join(store, key))).toEqual(before);

    // The kernel then refuses every write to a file.
    execFileSync('prlimit', ['--pid', `${command.child.pid}`, '--fsize=0:']);
    command.child.kill('SIGINT');
    const { code, stdout, stderr } = await command.ended;
    expect({ code, stdout }).toEqual({ code: 3, stdout: expect.stringContaining('long: interrupted') });
    expect(stderr).toContain(`cohort resume long --home ${home}`);
    const listed = await execute(project, ['prlimit', '--fsize=0', ...COHORT, 'ls', '--home', home]);
    expect(listed).toMatchObject({ code: 0, stdout: expect.stringContaining('interrupted') });

    const { workspace, run } = opened(home);
    expect(await removeRun(workspace, run)).toEqual([]);
    expect(Object.keys(contentsOf(store))).toEqual(Object.keys(before).map((path) => join(key, path)));
  });
});

describe('repair', () => {
  /** A copy with a store of its own, paused in the round after its last checkpoint. */
  async function damageable(name) {
    const root = copyOf(name);
    cpSync(store, join(root, 'artifacts'), { recursive: true });
    const { db } = openWorkspace(root);
    for (const column of ['written', 'experiment'])
      db.$client.exec(`UPDATE runs SET ${column} = json_remove(${column}, '$.storage.artifacts')`);
    const { workspace, run } = opened(root);
    const { all, checkpoints, images } = await storeOf(workspace, run);
    await all.within('scratch').remove();
    const weightsOf = (round) =>
      db.$client.prepare('SELECT weights FROM checkpoints WHERE round = ?').pluck().get(round);
    const addressOf = (round) => ({ folder: checkpoints.name, id: weightsOf(round) });
    const state = () =>
      ['runs', 'checkpoints', 'results', 'events'].map((table) =>
        db.$client.prepare(`SELECT * FROM ${table}`).all(),
      );
    const open = { runId: run.id, round: run.roundsDone + 1, split: 'train' };
    return {
      root,
      db: db.$client,
      last: run.roundsDone,
      images,
      addressOf,
      damage(round) {
        truncateSync(join(root, 'artifacts', checkpoints.name, weightsOf(round)), 5);
        return addressOf(round);
      },
      repair: (address) => repair(workspace, open, address),
      async expectRefusal(address, message) {
        const before = state();
        await expect(repair(workspace, open, address)).rejects.toThrow(message);
        expect(state()).toEqual(before);
      },
    };
  }

  test('does not claim to restore an image', async () => {
    const { images, expectRefusal } = await damageable('image');
    await expectRefusal({ folder: images.name, id: '0'.repeat(64) }, /image.*no copy/);
  });

  test('keeps a checkpoint that a worker could not read, but that is whole', async () => {
    const { db, last, addressOf, repair } = await damageable('whole');
    await repair(addressOf(last));
    expect(db.prepare(`SELECT 1 FROM checkpoints WHERE round = ${last} AND pruned`).all()).toEqual([]);
  });

  test('keeps the last round if no checkpoint is left to make it from', async () => {
    const { db, last, damage, expectRefusal } = await damageable('alone');
    db.exec(`UPDATE checkpoints SET pruned = 1 WHERE round < ${last}`);
    await expectRefusal(damage(last), /no earlier checkpoint.*from a backup/);
  });

  test('goes further back if the checkpoint before is damaged too, even across a pause', async () => {
    const { root, db, last, damage, repair } = await damageable('both');
    const digestOfLast = db.prepare(`SELECT weights FROM checkpoints WHERE round = ${last} AND NOT pruned`);
    const before = digestOfLast.get();
    db.exec(`UPDATE checkpoints SET pruned = 1 WHERE round BETWEEN 1 AND ${last - 2}`);
    damage(last - 1);
    await repair(damage(last));
    expect(digestOfLast.get()).toBeUndefined();

    const command = project.start(['resume', 'long', '--home', root]);
    const rebuilt = db.prepare("SELECT message FROM events WHERE message LIKE '%were rebuilt%'").pluck();
    await expect.poll(() => rebuilt.get(), { timeout: 120_000 }).toBeDefined();
    command.child.kill('SIGINT');
    expect(rebuilt.get()).toContain(`${last} stored updates. They have the same digest`);
    expect((await command.ended).code).toBe(3);
    expect(db.prepare(`SELECT weights FROM checkpoints WHERE round = ${last}`).get()).toEqual(before);
  });
});

test('a parent that is removed while its fork is being checked ends the fork with a sentence', async () => {
  const { workspace, run } = opened(copyOf('forking'));
  const loaded = reviseExperiment(run.written, []);
  const forking = forkRun(workspace, run, { kind: 'training', round: 0, loaded }, reporter);
  await Promise.all([expect(forking).rejects.toThrow(/has just been removed/), removeRun(workspace, run)]);
});

test('while the artifacts are not mounted, resume, fork and rm refuse and change nothing', async () => {
  renameSync(store, `${store}-elsewhere`);
  const before = contentsOf(project.home)['cohort.db'];
  expect(await project.cohort('resume', 'long')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Mount their disk'),
  });
  const { workspace, run } = opened(project.home);
  const branching = { kind: 'training', round: run.roundsDone, loaded: reviseExperiment(run.written, []) };
  await expect(forkRun(workspace, run, branching, reporter)).rejects.toThrow(/missing from/);
  await expect(removeRun(workspace, run)).rejects.toThrow(/--force/);
  workspace.db.$client.close();
  expect(contentsOf(project.home)['cohort.db']).toBe(before);
  expect(existsSync(store)).toBe(false);
});

test('a workspace and its artifacts can both be moved, and the files are still its own', async () => {
  renameSync(project.home, project.path('moved'));
  const { workspace, run } = opened(project.path('moved'));
  const loaded = reviseExperiment(run.written, [`storage.artifacts=${store}-elsewhere`]);
  await resumeRun(workspace, run, { ...loaded, fromFile: false }, reporter);

  const moved = opened(project.path('moved'));
  expect(await removeRun(moved.workspace, moved.run)).toEqual([]);
  expect(contentsOf(`${store}-elsewhere`)).toEqual({});
});
