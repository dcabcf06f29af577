/** Runs programs through python/cohort_program, one process for each and one at a time on each core. */
import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import * as z from 'zod';
import { InputError, messageOf } from '../../system/errors.js';
import type { TaskSettings } from '../../spec/task.js';
import { PYTHON_FIX } from '../python.js';
import { runProcess, type Outcome } from './process.js';
import { programCommand, SANDBOX_FIX } from './sandbox.js';
import type { Tests } from './tests.js';

const resultSchema = z.union([
  /** For each test input; null where the program failed. */
  z.object({ outputs: z.array(z.string().nullable()) }),
  /** The tests passed, having called the function so many times. */
  z.object({ calls: z.number() }),
  /** The program's fault. */
  z.object({ error: z.string() }),
]);

export type Result = z.output<typeof resultSchema> | { brokenTests: string };

export interface Runner {
  /** Throws when the runner itself did not start. */
  run(mode: 'outputs' | 'check', program: string, tests: Tests): Promise<Result>;
  close(): void;
}

const inTurn = pLimit(availableParallelism());

export async function openRunner({ sandbox, python, limits }: TaskSettings): Promise<Runner> {
  const command = await programCommand({ sandbox, python });
  const closing = new AbortController();
  setMaxListeners(Infinity, closing.signal);

  const runner: Runner = {
    async run(mode, program, tests) {
      // A program that sleeps uses no processor time, so the clock on the wall bounds it too.
      const deadline = 10 + limits.seconds * Math.max(10, 'pairs' in tests ? tests.pairs.length : 0);
      const request = { mode, program, tests, limits: { ...limits, deadline } };
      const bounds = { seconds: deadline, signal: closing.signal };
      return resultOf(await inTurn(runProcess, command, request, bounds));
    },
    close: () => closing.abort(new Error('The task was closed while a program ran.')),
  };
  await tryOut(runner, sandbox === 'none' ? PYTHON_FIX : SANDBOX_FIX);
  return runner;
}

async function tryOut(runner: Runner, fix: string): Promise<void> {
  const tests = { stub: '', source: 'assert one() == 1', entry: 'one' };
  const result = await runner.run('check', 'def one(): return 1', tests).catch((error: unknown) => {
    throw new InputError(`task.kind code cannot run programs here. ${messageOf(error)} ${fix}`);
  });
  if ('error' in result) {
    throw new InputError(`Even the smallest program fails (${result.error}). Raise task.limits.`);
  }
}

function resultOf({ reports, printed, how }: Outcome): Result {
  if (reports.length === 0) {
    const said = printed.trim().split('\n').at(-1)?.slice(0, 300);
    throw new Error(`The runner ${how} before the program began${said ? ` (${said})` : ''}.`);
  }
  const [opening, result] = reports as [{ started: true } | { brokenTests: string }, unknown];
  if ('brokenTests' in opening) return opening;
  return resultSchema.safeParse(result).data ?? { error: `It ${how}` };
}
