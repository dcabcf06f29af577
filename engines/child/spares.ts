/**
 * Passes engine processes from one pool to the next, as from a run's checks to its training. Python takes seconds to
 * import PyTorch and transformers, and would otherwise do so for each pool and policy.
 */
import type { Command, EngineProcess } from './process.js';

/** Not all are wanted: another process may host the run, or a trainer may never train. */
const KEPT_MS = 60_000;

const waiting = new Set<EngineProcess>();
let commandsUnderWay = 0;

/** Spares are kept only while a command is under way, so that none outlives the work that it was started for. */
export async function withSpareEngines<T>(command: () => Promise<T>): Promise<T> {
  commandsUnderWay++;
  try {
    return await command();
  } finally {
    commandsUnderWay--;
    await Promise.all([...waiting].map(end));
  }
}

/** Returns whether it was kept. One that has loaded weights, or has a call in flight, is not. */
export function keepSpare(engine: EngineProcess): boolean {
  if (commandsUnderWay === 0 || !engine.isFresh) return false;
  waiting.add(engine);
  setTimeout(() => void end(engine), KEPT_MS).unref();
  return true;
}

export function takeSpare(command: Command): EngineProcess | undefined {
  const engine = [...waiting].find((each) => each.alive && each.runs(command));
  if (engine) waiting.delete(engine);
  return engine;
}

async function end(engine: EngineProcess): Promise<void> {
  if (waiting.delete(engine)) await engine.stop(new Error('The engine was not needed.'));
}
