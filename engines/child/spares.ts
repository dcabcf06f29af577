/**
 * Passes engine processes from one pool to the next: from a run's checks to its training. Python takes seconds to
 * import PyTorch and transformers, and would otherwise do so twice for each policy.
 */
import type { Command, EngineProcess } from './process.js';

/** Not all are wanted: another process may host the run, or a trainer may never train. */
const KEPT_MS = 60_000;

export class SpareEngines {
  private readonly waiting = new Set<EngineProcess>();

  /** The process must have loaded no weights, and have no call in flight. */
  keep(engine: EngineProcess): void {
    this.waiting.add(engine);
    setTimeout(() => void this.end(engine), KEPT_MS).unref();
  }

  take(command: Command): EngineProcess | undefined {
    const engine = [...this.waiting].find((each) => each.alive && each.runs(command));
    if (engine) this.waiting.delete(engine);
    return engine;
  }

  async close(): Promise<void> {
    await Promise.all([...this.waiting].map((engine) => this.end(engine)));
  }

  private async end(engine: EngineProcess): Promise<void> {
    if (this.waiting.delete(engine)) await engine.stop(new Error('The engine was not needed.'));
  }
}
