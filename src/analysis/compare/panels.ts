/** The curves that are compared with each other, and the points along them at which that is done. */
import type { Db } from '../../db/connection.js';
import type { Arm } from './arms.js';
import { curvesByPolicy, type Axis, type Curve } from './curves.js';
import type { Seeded } from './estimates.js';

/** The curves of one metric and policy, by arm. */
export interface Panel {
  metric: string;
  policy: string;
  arms: Map<string, Seeded>;
}

/** Runs are seldom measured at the same compute, so curves over it have this many even steps. */
const COMPUTE_STEPS = 40;

/** With `gain`, each run's values count from its first. */
export function panelsOf(
  db: Db,
  arms: Arm[],
  metric: string,
  { by, gain }: { by: Axis; gain?: boolean },
): Panel[] {
  const panels = new Map<string, Panel>();
  for (const { name, runs } of arms) {
    for (const run of runs) {
      for (const [policy, curve] of curvesByPolicy(db, run, metric, by)) {
        const panel = panels.get(policy) ?? { metric, policy, arms: new Map<string, Seeded>() };
        const seeded = panel.arms.get(name) ?? new Map<number, Curve>();
        panel.arms.set(name, seeded.set(run.experiment.seed, gain ? gainsOf(curve) : curve));
        panels.set(policy, panel);
      }
    }
  }
  return [...panels.values()];
}

function gainsOf(curve: Curve): Curve {
  return curve.map(({ at, value }) => ({ at, value: value - curve[0].value }));
}

function curvesIn({ arms }: Panel): Curve[] {
  return [...arms.values()].flatMap((seeded) => [...seeded.values()]);
}

function endOf(curve: Curve): number {
  return curve[curve.length - 1].at;
}

export function sharedEnd(panel: Panel): number {
  return Math.min(...curvesIn(panel).map(endOf));
}

export function pointsOf(panel: Panel, by: Axis): number[] {
  const curves = curvesIn(panel);
  const points = by === 'round' ? curves.flat().map(({ at }) => at) : computePoints(panel);
  return [...new Set(points)].sort((a, b) => a - b);
}

/** Even steps, and where each arm begins and ends. */
function computePoints({ arms }: Panel): number[] {
  const edges = [...arms.values()].flatMap((seeded) => {
    const curves = [...seeded.values()];
    return [Math.max(...curves.map(([first]) => first.at)), Math.min(...curves.map(endOf))];
  });
  const [from, to] = [Math.min(...edges), Math.max(...edges)];
  const steps = Array.from(
    { length: COMPUTE_STEPS },
    (_, step) => from + (step * (to - from)) / COMPUTE_STEPS,
  );
  return [...edges, ...steps];
}
