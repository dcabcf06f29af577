/** The entries of the commands, in the order of the help. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { startSyntheticRun } from '../../test/support/synthetic-run.js';
import { COHORT } from '../../test/support/workspaces.js';
import { EMPTY_NODE, pythonPeer, type Entry, type Job } from './entry.js';
import { fill, SIZES, TRAINED_ROUNDS, withDatabase, writeRows, type Inputs, type Size } from './inputs.js';
import { gradedOutput } from './rows.js';
import { cohort, repeated, start, time } from './timing.js';

export const ALL_ROLLOUTS = 'SELECT * FROM rollout_history';

const HOSTING = /Temporal is at/;
const PROMPT = 'What is 12 + 7?';

const history = async (inputs: Inputs): Promise<string> => (await inputs.history()).folder;
const trained = async (inputs: Inputs): Promise<string> => (await inputs.trained()).folder;
const planned = async (inputs: Inputs): Promise<string> => (await inputs.plannedData()).folder;

const LOAD_DATASET = pythonPeer('load_dataset', 'datasets', async (inputs) => [
  await planned(inputs),
  'load_dataset',
]);

export const LOAD_DATASET_AGAIN = pythonPeer('load_dataset, again', 'datasets', async (inputs) => {
  await LOAD_DATASET.time(inputs);
  return [await planned(inputs), 'load_dataset'];
});

/**
 * Both policies answer each question four times, in transformers. With tiny models most of this peer's time is the
 * import of PyTorch, so its ratio says nothing of how fast either samples. `npm run bench` measures that.
 */
export const GENERATE = pythonPeer('import transformers and generate', 'transformers', async (inputs) => [
  await trained(inputs),
  ...['generate', 'questions.jsonl', '4', 'a', 'b'],
]);

const IMPORT_TRANSFORMERS = pythonPeer('importing transformers', 'transformers', async ({ folder }) => [
  folder,
  'import_transformers',
]);

const TAR: Job = {
  name: 'tar',
  needs: { program: 'tar' },
  time: (inputs) =>
    inputs.once('tar', async () => time(['tar', '-cf', 'peer.tar', '.cohort'], await history(inputs))),
};

const UNTAR: Job = {
  ...TAR,
  async time(inputs) {
    await TAR.time(inputs);
    return time(['tar', '-xf', join(await history(inputs), 'peer.tar')], inputs.newFolder());
  },
};

const SET_UP: Entry[] = [
  { ...reading('--version', ({ folder }) => folder, '--version'), peer: EMPTY_NODE },
  { name: 'init', time: (inputs) => repeated(() => cohort(inputs.newFolder(), 'init')) },
  reading('doctor', ({ folder }) => folder, 'doctor'),
  {
    name: 'plan',
    size: SIZES.data,
    time: async (inputs) => (await inputs.plannedData()).timing,
    peer: LOAD_DATASET,
  },
  {
    ...reading('plan: again', planned, 'plan', 'experiment.yaml'),
    size: SIZES.data,
    peer: LOAD_DATASET_AGAIN,
  },
  {
    ...reading('prepare: after plan', planned, 'prepare', 'experiment.yaml'),
    size: SIZES.data,
    peer: LOAD_DATASET_AGAIN,
  },
  {
    name: 'data',
    size: SIZES.data,
    time: async (inputs) => cohort(await inputs.unreadData(), 'data', 'train.jsonl'),
    peer: LOAD_DATASET,
  },
  grading('grade', { usual: 500, unit: 'outputs' }, 3),
  grading('grade: long outputs', { usual: 50, unit: 'outputs' }, 75),
  {
    name: 'screen',
    size: SIZES.questions,
    async time(inputs) {
      const folder = await inputs.project({ data: { train: { path: 'questions.jsonl' } } });
      return cohort(folder, 'screen', '--problems', inputs.count(SIZES.questions), '--samples', 4);
    },
  },
  { name: 'testbed', time: (inputs) => cohort(inputs.newFolder(), 'testbed', 'bed', '--policies', 1) },
];

const TRAIN: Entry[] = [
  ...rounds('onnx'),
  ...rounds('torch', { pythonPackage: 'torch' }),
  {
    name: 'resume: one more round',
    size: SIZES.round,
    time: async (inputs) =>
      cohort(inputs.copyOf(await trained(inputs)), 'resume', 'tiny', '--rounds', TRAINED_ROUNDS + 1),
  },
  {
    name: 'fork: the last round again',
    size: SIZES.round,
    time: async (inputs) => cohort(await trained(inputs), 'fork', 'tiny', '--round', TRAINED_ROUNDS - 1),
  },
  {
    name: `rebuild: ${TRAINED_ROUNDS} rounds`,
    size: SIZES.round,
    async time(inputs) {
      const folder = inputs.copyOf(await trained(inputs));
      withDatabase(folder, (db) => db.exec('UPDATE checkpoints SET pruned = 1 WHERE round > 0'));
      return cohort(folder, 'rebuild', 'tiny', '--round', TRAINED_ROUNDS);
    },
  },
  sweeping('sweep', { usual: 1, unit: 'runs of one round' }),
  sweeping('sweep: --enqueue', SIZES.sweep, '--enqueue'),
  { ...reading('watch: a completed run', history, 'watch', 'long'), size: SIZES.history },
  stopping('pause'),
  stopping('cancel'),
  {
    name: 'rm',
    size: SIZES.history,
    time: async (inputs) => cohort(inputs.copyOf(await history(inputs)), 'rm', 'long'),
  },
];

const UNDERSTAND: Entry[] = [
  { ...reading('ls', (inputs) => inputs.sweep(), 'ls'), size: SIZES.sweep, peer: EMPTY_NODE },
  { ...reading('show', history, 'show', 'long'), size: SIZES.history },
  { ...reading('analyze', history, 'analyze', 'long'), size: SIZES.history },
  { ...reading('analyze: --by', history, 'analyze', 'long', '--by', 'topic'), size: SIZES.history },
  {
    name: 'ui: until ready',
    size: SIZES.history,
    time: async (inputs) => time([...COHORT, 'ui', '--port', '0'], await history(inputs), /dashboard is at/),
  },
  { ...reading('query: select 1', history, 'query', 'select 1'), size: SIZES.history, peer: EMPTY_NODE },
  exporting(['--csv'], 'sqlite3', 'write_csv'),
  exporting(['--jsonl'], 'pandas', 'write_json_lines'),
  exporting(['--parquet', 'rollouts.parquet'], 'pandas', 'write_parquet'),
  {
    name: `replay: ${TRAINED_ROUNDS} rounds`,
    size: SIZES.round,
    time: async (inputs) => cohort(await trained(inputs), 'replay', 'tiny'),
  },
  {
    ...reading('compare', (inputs) => inputs.sweep(), 'compare', 'grid'),
    size: SIZES.sweep,
    peer: pythonPeer('pandas', 'pandas', async (inputs) => [await inputs.sweep(), 'compare']),
  },
  {
    name: 'eval',
    size: SIZES.questions,
    time: async (inputs) =>
      cohort(await trained(inputs), 'eval', 'tiny', '--data', 'questions.jsonl', '--samples', 4),
    peer: GENERATE,
  },
  {
    ...reading('sample', (inputs) => inputs.trainedLargerModel(), 'sample', 'tiny', PROMPT, '--policy', 'a'),
    size: SIZES.model,
    peer: pythonPeer('import transformers and generate', 'transformers', async (inputs) => {
      const folder = await inputs.trainedLargerModel();
      await writeRows(join(folder, 'prompt.jsonl'), 1, () => ({ problem: PROMPT }));
      return [folder, 'generate', 'prompt.jsonl', '1', 'a'];
    }),
  },
];

const TAKE_ELSEWHERE: Entry[] = [
  {
    name: 'predict',
    size: SIZES.questions,
    time: async (inputs) => cohort(await trained(inputs), 'predict', 'tiny', 'questions.jsonl'),
    peer: GENERATE,
  },
  {
    name: 'export: --merge',
    size: SIZES.model,
    time: async (inputs) =>
      cohort(
        await inputs.trainedLargerModel(),
        'export',
        'tiny',
        '--policy',
        'a',
        '--out',
        'merged',
        '--merge',
      ),
    peer: pythonPeer('import PEFT and merge', 'peft', async (inputs) => {
      const folder = await inputs.trainedLargerModel();
      await cohort(folder, 'export', 'tiny', '--policy', 'a', '--out', 'adapter');
      return [folder, 'merge'];
    }),
  },
  { name: 'pack', size: SIZES.history, time: pack, peer: TAR },
  {
    name: 'unpack',
    size: SIZES.history,
    async time(inputs) {
      await pack(inputs);
      return cohort(inputs.newFolder(), 'unpack', join(await history(inputs), 'long.pack'));
    },
    peer: UNTAR,
  },
  {
    name: 'track: offline',
    size: SIZES.history,
    needs: { pythonPackage: 'wandb' },
    time: async (inputs) => cohort(await history(inputs), 'track', 'long', '--project', 'bench'),
    peer: pythonPeer("wandb's client", 'wandb', async (inputs) => [await history(inputs), 'track']),
  },
];

const SHARE_MACHINES: Entry[] = [
  { name: 'serve: until ready', time: (inputs) => time([...COHORT, 'serve'], inputs.newFolder(), HOSTING) },
  {
    name: 'worker: until ready',
    async time(inputs) {
      const folder = inputs.newFolder();
      const host = start([...COHORT, 'serve'], folder, HOSTING);
      try {
        await host.timing;
        return await time([...COHORT, 'worker', '--queue', 'bench'], folder, /Working for the queue/);
      } finally {
        await host.stop();
      }
    },
  },
  reading(
    'slurm: until the job is printed',
    (inputs) => inputs.project(),
    ...['slurm', 'experiment.yaml', '--nodes', '1', '--gpus-per-node', '0'],
  ),
];

export const COMMANDS = [...SET_UP, ...TRAIN, ...UNDERSTAND, ...TAKE_ELSEWHERE, ...SHARE_MACHINES];

/** A command that can be repeated. */
function reading(
  name: string,
  folderOf: (inputs: Inputs) => string | Promise<string>,
  ...args: string[]
): Entry {
  return {
    name,
    async time(inputs) {
      const folder = await folderOf(inputs);
      return repeated(() => cohort(folder, ...args));
    },
  };
}

function grading(name: string, size: Size, steps: number): Entry {
  const outputs = (inputs: Inputs): Promise<string> =>
    inputs.once(name, async () => {
      const folder = inputs.newFolder();
      await writeRows(join(folder, 'outputs.jsonl'), inputs.count(size), (at) => gradedOutput(at, steps));
      return folder;
    });
  return {
    ...reading(name, outputs, 'grade', 'outputs.jsonl'),
    size,
    peer: pythonPeer('Math-Verify', 'math_verify', async (inputs) => [await outputs(inputs), 'math_verify']),
  };
}

/** Both come from one run of two tiny models, by the times at which its rounds closed. */
function rounds(engine: string, needs?: Job['needs']): Entry[] {
  const ends = async (inputs: Inputs): Promise<number[]> => (await inputs.trained(engine)).roundEnds;
  return [
    {
      name: `run: to the end of round 1 on ${engine}`,
      time: async (inputs) => ({ seconds: (await ends(inputs))[0] }),
      peer: IMPORT_TRANSFORMERS,
    },
    {
      name: `run: each further round on ${engine}`,
      async time(inputs) {
        const [first, ...further] = await ends(inputs);
        return { seconds: (further.at(-1) - first) / further.length };
      },
    },
  ].map((entry) => ({ ...entry, size: SIZES.round, needs }));
}

function sweeping(name: string, size: Size, ...flags: string[]): Entry {
  return {
    name,
    size,
    async time(inputs) {
      const folder = await inputs.project({ rounds: 1, sampling: { problems: 1 }, data: { eval: null } });
      const seeds = Array.from({ length: inputs.count(size) }, (_, at) => at + 1);
      writeFileSync(join(folder, 'sweep.yaml'), stringify({ experiment: 'experiment.yaml', seeds }));
      return cohort(folder, 'sweep', 'sweep.yaml', ...flags);
    },
  };
}

/** The run that it stops has no host, so the time is the command's own. */
function stopping(name: string): Entry {
  return {
    name,
    size: SIZES.sweep,
    async time(inputs) {
      const folder = inputs.copyOf(await inputs.sweep());
      fill(folder, (db) => startSyntheticRun(db, { name: 'going', rounds: 1 }));
      return cohort(folder, name, 'going');
    },
  };
}

function exporting(flags: string[], peerPackage: string, peerFunction: string): Entry {
  return {
    ...reading(`query: ${flags[0]}`, history, 'query', ALL_ROLLOUTS, ...flags),
    size: SIZES.history,
    peer: pythonPeer(`Python's ${peerPackage}`, peerPackage, async (inputs) => [
      await history(inputs),
      peerFunction,
      ALL_ROLLOUTS,
    ]),
  };
}

function pack(inputs: Inputs): ReturnType<Job['time']> {
  return inputs.once('pack', async () => cohort(await history(inputs), 'pack', 'long', '--out', 'long.pack'));
}
