import { accessSync, constants, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { Command } from '@commander-js/extra-typings';
import type { Run } from '../../db/runs.js';
import { predictFile } from '../../runtime/predict/index.js';
import { checkpointNamed } from '../../runtime/runs/rounds.js';
import { InputError } from '../../system/errors.js';
import { localFiles } from '../../tasks/data/local-files.js';
import { exitCodeOf } from '../exit-codes.js';
import { interruption } from '../interruption.js';
import { gpusOption, openRun, roundOrBest, setOption, wholeNumber } from '../options.js';
import { warnOfCollapse } from '../output/collapses.js';
import { fileEndingIn } from '../output/file.js';
import { count, duration } from '../output/format.js';
import { ENDINGS, tableOf, writeTable } from '../output/predictions.js';
import { reporter } from '../output/reporter.js';
import { asCsv, asJsonLines, printPieces } from '../output/rows.js';
import { suggestion } from '../output/suggestion.js';
import { clearStatus, say, showStatus } from '../output/terminal.js';

/** Where there is no terminal to keep one line up to date. */
const PROGRESS_LINE_MS = 10_000;

export const predict = new Command('predict')
  .summary('answer each row of a file, with a confidence')
  .description('Answers each row of a file, with a confidence. Without `--out` or `--json` it prints CSV.')
  .argument('<run>', "the run's name")
  .argument('<file>', 'the problems, in any format that training reads')
  .option('--out <file>', `write to this file: ${ENDINGS.join(', ')}`, fileEndingIn(...ENDINGS))
  .option('--policy <name>', 'only this policy (default: all together)')
  .option('--round <round>', 'the checkpoint, or best (default: the latest)', roundOrBest)
  .option('--samples <count>', "each policy's votes on a row (default: 4)", wholeNumber(1, 64))
  .option('--column <name>', 'the column of problems (default: as in training)')
  .option('--like <set>', 'for a run on a mixture, the set whose columns and task the file has')
  .addOption(setOption)
  .addOption(gpusOption)
  .option('--json', 'print a row object on each line')
  .action(async (name, file, { out, json, ...options }, command) => {
    const { workspace, run: named } = openRun(command, name);
    const { run: parent, round } = checkpointNamed(workspace.db, named, options.round, options.policy);
    if (out !== undefined) await requireSafeOutput(out, file, parent);
    warnOfCollapse(workspace.db, named, options);

    const hooks = { reporter, signal: interruption, onProgress: progressPrinter() };
    const predictions = await predictFile(workspace, parent, { ...options, file, round }, hooks);
    clearStatus();
    const { run, columns } = predictions;
    process.exitCode = exitCodeOf(run);
    if (run.status !== 'completed') return say(stoppedLine(run));

    const table = tableOf(predictions);
    for (const [at, column] of columns.entries()) {
      if (table.columns[at] !== column) say(`The file's own "${column}" is kept as "${table.columns[at]}".`);
    }
    if (out !== undefined) await writeTable(out, table);
    if (json || out === undefined) await printPieces((json ? asJsonLines : asCsv)(table));
    const removal = suggestion(workspace, 'rm', run.name);
    say(`${out === undefined ? '' : `Wrote ${out}. `}The workspace has the answers too, until: ${removal}`);
  });

/** Asked before any row is answered, since that can take hours. */
async function requireSafeOutput(out: string, input: string, { experiment: { data } }: Run): Promise<void> {
  try {
    accessSync(`${dirname(out)}/.`, constants.W_OK);
  } catch {
    throw new InputError(
      `Cannot write ${out}: its folder does not exist, or is read-only. Choose another --out.`,
    );
  }
  const target = statSync(out, { throwIfNoEntry: false });
  if (!target) return;
  if (!target.isFile()) throw new InputError(`Cannot write ${out}: it is not a file. Choose another --out.`);

  const sets = [...Object.values({ ...data.train.mix }), ...Object.values(data.eval)];
  const inputs = await localFiles(input, undefined, () => undefined);
  const isRead = [...inputs, data.train, ...sets.map(({ source }) => source)].some((source) => {
    const file =
      'path' in source && source.path ? statSync(source.path, { throwIfNoEntry: false }) : undefined;
    return file?.dev === target.dev && file.ino === target.ino;
  });
  if (isRead) throw new InputError(`${out} is the input, or the run's own data. Choose another --out.`);
}

function stoppedLine({ name, status, reason }: Run): string {
  const ending = status === 'failed' ? `error: ${reason}` : `${name} is ${status}.`;
  return `${ending}\nNo rows were written. The same command ${status === 'cancelled' ? 'starts over' : 'goes on from here'}.`;
}

/** The pace counts from the first rows that this command sees finish, so that loading the models does not slow it. */
function progressPrinter(): (done: number, total: number) => void {
  let opening: number | undefined;
  let first: { done: number; time: number } | undefined;
  let shown = { done: -1, time: 0 };
  return (done, total) => {
    const time = Date.now();
    opening ??= done;
    if (done > opening) first ??= { done, time };
    const secondsLeft = first && ((total - done) * (time - first.time)) / (done - first.done) / 1000;
    const left = secondsLeft && Number.isFinite(secondsLeft) ? `, ${duration(secondsLeft)} left` : '';
    const line = `${count(done)} of ${count(total)} rows${left}`;
    if (process.stderr.isTTY) return showStatus(line);
    if (done === shown.done || (done < total && time - shown.time < PROGRESS_LINE_MS)) return;
    shown = { done, time };
    say(line);
  };
}
