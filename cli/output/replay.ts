/** What `replay` prints. */
import { replayChanges, type PolicyChanges } from '../../analysis/replay-changes.js';
import type { Run } from '../../db/runs.js';
import type { Workspace } from '../../runtime/workspace.js';
import { briefOf } from '../../runtime/runs/brief.js';
import { count, percent, table } from './format.js';
import { suggestion } from './suggestion.js';
import { print, printJson } from './terminal.js';

const LINES: Record<string, (changes: PolicyChanges) => string> = {
  rollouts: ({ rollouts }) => count(rollouts),
  'rewards that changed': (changes) => shareOf(changes, changes.rewards_changed),
  'advantages that changed': (changes) => shareOf(changes, changes.advantages_changed),
  '  flipped sign': (changes) => shareOf(changes, changes.flipped),
  '  became zero': (changes) => shareOf(changes, changes.to_zero),
  '  were zero': (changes) => shareOf(changes, changes.from_zero),
  'rank correlation of advantages': (changes) => changes.rank_correlation?.toFixed(3) ?? '-',
  'pseudo-labels right before': (changes) => percent(changes.label_accuracy_before),
  'pseudo-labels right after': (changes) => percent(changes.label_accuracy_after),
};

export function printReplay(
  workspace: Workspace,
  { replay, parent }: { replay: Run; parent: Run },
  { set, json }: { set: string[]; json?: true },
): void {
  const { db } = workspace;
  const changes = replayChanges(db, replay, parent);
  const flags = set.flatMap((assignment) => ['--set', assignment]);
  const fork = suggestion(workspace, 'fork', parent.name, '--round', parent.firstRound, ...flags);
  const note =
    'A replay holds the rollouts fixed: it shows how they would have been graded, not what would have been learned.\n' +
    `A training ablation needs a fork: ${fork}`;
  if (json) return printJson({ ...briefOf(db, replay), changes, note });

  print(
    `${replay.name}: rounds ${replay.firstRound + 1} to ${replay.roundsDone} of ${parent.name}, graded again\n`,
  );
  print(`${changesTable(changes)}\n\n${note}`);
}

export function changesTable(changes: PolicyChanges[]): string {
  const rows = Object.entries(LINES).map(([line, show]) => [line, ...changes.map(show)]);
  return table(['', ...changes.map(({ policy }) => policy)], rows);
}

function shareOf({ rollouts }: PolicyChanges, part: number): string {
  return `${count(part)} (${percent(part / rollouts)})`;
}
