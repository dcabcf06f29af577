/** What `screen` prints. */
import type { Pair, Screening } from '../../analysis/screening.js';
import { count, percent, table } from './format.js';
import { print } from './terminal.js';

export function printScreening(name: string, screening: Screening): void {
  const policies = screening.policies.map(({ policy, accuracy, answered }) => [
    policy,
    ...[accuracy, answered].map(percent),
  ]);
  const pairs = screening.pairs.map((pair) => [
    pair.policies.join(', '),
    kappaOf(pair),
    ...[pair.complementarity, pair.oracle, pair.wrong_agreement].map(percent),
  ]);
  print(`${name}: one answer from each policy to ${count(screening.problems)} training problems\n`);
  print(`${table(['policy', 'correct', 'answered'], policies)}\n`);
  print(`${table(['pair', 'κ', 'just one right', 'at least one right', 'same wrong answer'], pairs)}\n`);
  print(screening.advice.join('\n'));
}

function kappaOf({ kappa, kappa_margin: margin }: Pair): string | null {
  if (kappa === null) return null;
  return margin === null ? kappa.toFixed(2) : `${kappa.toFixed(2)} ± ${margin.toFixed(2)}`;
}
