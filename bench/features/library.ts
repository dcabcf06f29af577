/** The entries of the library's functions. Each is a whole program, which imports the built package and makes one call. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { packageFile } from '../../system/installation.js';
import { ALL_ROLLOUTS, GENERATE, LOAD_DATASET_AGAIN } from './commands.js';
import { pythonPeer, type Entry } from './entry.js';
import { SIZES } from './inputs.js';
import { time, type Timing } from './timing.js';

export const LIBRARY: Entry[] = [
  {
    name: 'plan(): again',
    size: SIZES.data,
    time: async (inputs) =>
      program((await inputs.plannedData()).folder, "await cohort.plan('experiment.yaml');"),
    peer: LOAD_DATASET_AGAIN,
  },
  {
    name: 'run(): one round',
    size: SIZES.round,
    time: async (inputs) =>
      program(
        await inputs.project({ rounds: 1 }),
        `const { status, reason } = await cohort.run('experiment.yaml');
         if (status !== 'completed') throw new Error(reason);`,
      ),
  },
  {
    name: 'follow(): a completed run',
    size: SIZES.history,
    time: async (inputs) =>
      program((await inputs.history()).folder, "for await (const round of cohort.follow('long'));"),
  },
  {
    name: 'predict()',
    size: SIZES.questions,
    // With the checkpoint that the command used, it would find that command's answers.
    time: async (inputs) =>
      program(
        (await inputs.trained()).folder,
        "for await (const row of cohort.predict('tiny', 'questions.jsonl', { round: 1 }));",
      ),
    peer: GENERATE,
  },
  {
    name: 'query()',
    size: SIZES.history,
    time: async (inputs) => program((await inputs.history()).folder, `cohort.query('${ALL_ROLLOUTS}');`),
    peer: pythonPeer("Python's sqlite3", 'sqlite3', async (inputs) => [
      (await inputs.history()).folder,
      'fetch_rows',
      ALL_ROLLOUTS,
    ]),
  },
];

function program(folder: string, body: string): Promise<Timing> {
  const library = pathToFileURL(packageFile('dist', 'index.js'));
  writeFileSync(join(folder, 'program.mjs'), `import * as cohort from '${library}';\n${body}\n`);
  return time([process.execPath, 'program.mjs'], folder);
}
