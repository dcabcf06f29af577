/** Runs a program and samples the memory and processor time of all the processes beneath it. It reads /proc, so it needs Linux. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';

const SAMPLE_EVERY_MS = 250;

export const TICK_MS = 10;

export interface Usage {
  /** The sum of the resident sets, which counts shared libraries once for each process. */
  bytes: number;
  processorMs: number;
}

export interface Watched {
  stdout: string;
  startedAt: number;
  endedAt: number;
  samples: (Usage & { time: number })[];
  peakMemory: number;
}

export async function runWatched(program: string, args: string[], cwd?: string): Promise<Watched> {
  const startedAt = Date.now();
  const child = spawn(program, args, { cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  const samples: Watched['samples'] = [];
  const sampling = setInterval(
    () => samples.push({ time: Date.now(), ...usageOf(`${child.pid}`) }),
    SAMPLE_EVERY_MS,
  );
  try {
    const [stdout, stderr] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'close'),
    ]);
    if (child.exitCode !== 0) throw new Error(`${program} ${args[0]} failed:\n${stderr.slice(-2000)}`);
    const peakMemory = samples.reduce((peak, { bytes }) => Math.max(peak, bytes), 0);
    return { stdout, startedAt, endedAt: Date.now(), samples, peakMemory };
  } finally {
    clearInterval(sampling);
  }
}

export function usageOf(pid: string): Usage {
  const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  try {
    const [userTicks, systemTicks] = read('stat').split(') ')[1].split(' ').slice(11, 13).map(Number);
    const usage = {
      bytes: 1024 * Number(/VmRSS:\s+(\d+)/.exec(read('status'))?.[1] ?? 0),
      processorMs: TICK_MS * (userTicks + systemTicks),
    };
    const children = readdirSync(`/proc/${pid}/task`).flatMap((thread) =>
      read(`task/${thread}/children`).split(' '),
    );
    for (const child of children.filter(Boolean).map(usageOf)) {
      usage.bytes += child.bytes;
      usage.processorMs += child.processorMs;
    }
    return usage;
  } catch {
    // It ended while it was being read.
    return { bytes: 0, processorMs: 0 };
  }
}
