#!/usr/bin/env node
/** The `cohort` program. Whatever goes wrong, the user gets a sentence and an exit code. */
import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { CommanderError } from '@commander-js/extra-typings';
import { withSpareEngines } from '../engines/child/spares.js';
import { codeOf, InputError, isDiskFull, messageOf } from '../system/errors.js';
import { EXIT } from './exit-codes.js';
import { TERMINALS } from './interruption.js';
import { say } from './output/terminal.js';
import { createProgram } from './program.js';

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.badInput;
  const cause = messageOf(error);
  say(
    `error: ${isDiskFull(error) ? `The disk is full (${cause}). Free some space, say with \`cohort rm\`.` : cause}`,
  );
  if (process.env.COHORT_DEBUG) console.error(error);
  return error instanceof InputError ? EXIT.badInput : EXIT.failed;
}

// `nohup` has a program ignore this signal, but Node undoes that as it starts.
if (TERMINALS.length === 0) process.on('SIGHUP', () => undefined);

// Node restores a terminal's settings as it exits, and aborts if that terminal has been closed.
process.on('exit', () =>
  TERMINALS.filter((descriptor) => !isatty(descriptor)).forEach((descriptor) => closeSync(descriptor)),
);

/** Node hangs at exit if a compiler thread is waiting for a garbage collection (nodejs/node#54918), so one comes first. */
function collectGarbage(): void {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
}
process.on('exit', collectGarbage);

process.stdout.on('error', (error) => {
  // A run goes on pausing after its terminal has closed. A reader such as `head` may close the pipe early.
  if (process.stdout.isTTY) return;
  process.exit(codeOf(error) === 'EPIPE' ? (process.exitCode ?? EXIT.done) : exitCodeFor(error));
});
process.stderr.on('error', () => undefined);
process.on('uncaughtException', (error) => process.exit(exitCodeFor(error)));

try {
  const program = await createProgram(process.argv.slice(2));
  // The command's modules have work of their own at exit, which must come before the collection.
  process.off('exit', collectGarbage).on('exit', collectGarbage);
  await withSpareEngines(() => program.parseAsync());
} catch (error) {
  process.exitCode = exitCodeFor(error);
}
// Native threads of Temporal's worker can outlive their work, so the exit is explicit, once the output is out.
process.stdout.write('', () => process.stderr.write('', () => process.exit()));
