/** `init`, `doctor`, `prepare` and `grade`: the commands that come before a run, and need no workspace. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from '@commander-js/extra-typings';
import { InputError } from '../../system/errors.js';
import { packageFile } from '../../system/installation.js';
import { examineMachine, tryGpus } from '../../runtime/doctor/index.js';
import { review } from '../../runtime/preflight/index.js';
import { fetchWeights } from '../../runtime/preflight/models.js';
import { installsBlindly } from '../../runtime/preflight/toolchain.js';
import { gpusNamed } from '../../runtime/runs/gpus.js';
import { temporalProgram } from '../../runtime/temporal/program.js';
import { loadExperiment } from '../../spec/file/load.js';
import { experimentJsonSchema } from '../../spec/json-schema.js';
import { gradeFile } from '../../tasks/grade-file.js';
import { EXIT } from '../exit-codes.js';
import { jsonOption, rootOf, setOption } from '../options.js';
import { count, table } from '../output/format.js';
import { reporter } from '../output/reporter.js';
import { suggestion } from '../output/suggestion.js';
import { print, printJson, say } from '../output/terminal.js';

const SCHEMA_FILE = 'cohort.schema.json';

export const init = new Command('init')
  .summary('write a starter experiment, with a schema for your editor')
  .description(
    'Writes a starter experiment, and beside it a schema for your editor. It overwrites no experiment.',
  )
  .argument('[file]', 'where to write it', 'experiment.yaml')
  .action((file, _, command) => {
    if (existsSync(file))
      throw new InputError(`${file} already exists. Name another file: cohort init other.yaml`);
    const starter = readFileSync(packageFile('experiments', 'quickstart.yaml'), 'utf8');
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(join(dirname(file), SCHEMA_FILE), `${JSON.stringify(experimentJsonSchema(), null, 2)}\n`);
    writeFileSync(file, `# yaml-language-server: $schema=./${SCHEMA_FILE}\n${starter}`, { flag: 'wx' });
    print(file);
    const [plan, run] = ['plan', 'run'].map((next) => suggestion({ root: rootOf(command) }, next, file));
    say(`Check it with \`${plan}\`, and train with \`${run}\`.`);
  });

export const doctor = new Command('doctor')
  .summary('check this machine')
  .description('Checks that this machine has what cohort needs. It exits with 1 if something is broken.')
  .option('--gpus <list>', 'also train a small random model on these GPUs, such as 0,1 or all')
  .addOption(jsonOption)
  .action(async ({ gpus, json }, command) => {
    const devices = gpus === undefined ? null : await gpusNamed(gpus);
    // The trial may install the torch engine, so it comes before the machine is described.
    const tried = devices ? await tryGpus(devices, reporter) : [];
    const findings = [...(await examineMachine(rootOf(command))), ...tried];
    const rows = findings.map(({ check, state, detail }) => [check, state, detail]);
    if (json) printJson(findings);
    else print(table(['check', 'state', 'detail'], rows, Infinity));
    if (findings.some(({ state }) => state === 'broken')) process.exitCode = EXIT.failed;
  });

export const prepare = new Command('prepare')
  .summary('download all that an experiment needs, for a machine without internet')
  .description('Downloads all that an experiment needs, so that it can run on a machine without internet.')
  .argument('<file>', 'the experiment')
  .addOption(setOption)
  .addOption(jsonOption)
  .action(async (file, { set, json }) => {
    const reviewed = await review(loadExperiment(file, set), reporter);
    await fetchWeights(reviewed, reporter, { all: true });
    if (await installsBlindly(reviewed.experiment)) {
      say(
        "This machine shows no GPU, so PyTorch's pinned build was installed, which needs NVIDIA's driver 580 or newer. " +
          'For an older one, prepare again with UV_TORCH_BACKEND=cu126.',
      );
    }
    const temporal = await temporalProgram(reporter);
    const { policies, encoders } = reviewed.pins;
    const models = [...Object.values(policies).map(({ model }) => model), ...Object.values(encoders)];
    if (json) printJson({ models, temporal });
    else print(`${file} is ready. Where there is no internet, run it with HF_HUB_OFFLINE=1.`);
  });

export const grade = new Command('grade')
  .summary('check lines of { gold, output } as a math task with lastNumber would')
  .description(
    'Grades lines of `{ gold, output }` as a math task with `lastNumber` would. With `--json`, each row ' +
      'is a line with `answer`, `equal` and `outcome`.',
  )
  .argument('<file>', 'JSON Lines')
  .addOption(jsonOption)
  .action(async (file, { json }) => {
    const graded = await gradeFile(file, (warning) => say(`warning: ${warning}`));
    if (json) return graded.forEach(printJson);
    const rows = graded.map(({ answer, equal }, index) => [index + 1, answer, equal ? 'yes' : 'no']);
    print(table(['row', 'answer', 'equal'], rows));
    print(
      `\n${count(graded.filter(({ equal }) => equal).length)} of ${count(graded.length)} equal their gold.`,
    );
  });
