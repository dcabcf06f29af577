/** Times a program from outside: until it exits, or until it says that it is ready. It reads /proc, so it needs Linux. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { COHORT } from '../../test/support/workspaces.js';
import { TICK_MS, usageOf } from '../watched.js';

const SAMPLE_EVERY_MS = 100;
const KEPT_CHARACTERS = 2000;
const REPEATS = { most: 5, seconds: 0.8 };

export interface Timing {
  seconds: number;
  /** User and system time of all its processes, which other work on the machine hardly changes. */
  processorSeconds?: number;
  /** Sampled, so a program that ends at once has none. */
  peakMegabytes?: number;
}

export interface Running {
  /** When it exits, or when its output matches `ready`. It rejects if the program fails. */
  timing: Promise<Timing>;
  /** Presses Ctrl-C, and waits for the end. */
  stop(): Promise<void>;
}

export function start([program, ...args]: string[], cwd: string, ready?: RegExp): Running {
  const [startedAt, processorBefore] = [performance.now(), processorMsOfEndedChildren()];
  const child = spawn(program, args, { cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  const ended = once(child, 'close');
  let [said, peak] = ['', 0];
  const sampling = setInterval(() => (peak = Math.max(peak, usageOf(`${child.pid}`).bytes)), SAMPLE_EVERY_MS);

  const timing = new Promise<Timing>((resolve, reject) => {
    const finish = (processorMs: number): void =>
      resolve({
        seconds: (performance.now() - startedAt) / 1000,
        processorSeconds: processorMs / 1000,
        peakMegabytes: Math.round(peak / 1e6) || undefined,
      });
    const hear = (piece: Buffer): void => {
      said = (said + piece).slice(-KEPT_CHARACTERS);
      if (ready?.test(said)) finish(usageOf(`${child.pid}`).processorMs);
    };
    child.stderr.on('data', hear);
    child.stdout.on('data', ready ? hear : () => undefined);
    ended.then(([code]) => {
      if (code === 0 && !ready) finish(processorMsOfEndedChildren() - processorBefore);
      else reject(new Error(`It exited with ${code}. ${said.trim()}`));
    }, reject);
  });
  return {
    timing: timing.finally(() => clearInterval(sampling)),
    async stop() {
      child.kill('SIGINT');
      await ended;
    },
  };
}

export async function time(command: string[], cwd: string, ready?: RegExp): Promise<Timing> {
  const running = start(command, cwd, ready);
  try {
    return await running.timing;
  } finally {
    await running.stop();
  }
}

/** In a folder whose workspace is `.cohort`. */
export function cohort(folder: string, ...args: (string | number)[]): Promise<Timing> {
  return time([...COHORT, ...args.map(String)], folder);
}

/** The median, for work that changes nothing. Slow work is timed once. */
export async function repeated(measure: () => Promise<Timing>): Promise<Timing> {
  const timings: Timing[] = [];
  for (let spent = 0; timings.length < REPEATS.most && spent < REPEATS.seconds;) {
    timings.push(await measure());
    spent += timings.at(-1).seconds;
  }
  return timings.toSorted((a, b) => a.seconds - b.seconds)[Math.floor((timings.length - 1) / 2)];
}

/** Linux adds a child's time, and that of the children which it waited for, when it ends. */
function processorMsOfEndedChildren(): number {
  const [user, system] = readFileSync('/proc/self/stat', 'utf8').split(') ')[1].split(' ').slice(13, 15);
  return TICK_MS * (Number(user) + Number(system));
}
