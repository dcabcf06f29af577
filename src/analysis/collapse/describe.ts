/** A collapse in words. */
import { TRAIN } from '../../spec/names.js';
import type { Stretch } from './series.js';
import { KINDS } from './signs.js';
import type { Collapse } from './watch.js';

export function describeCollapse(collapse: Collapse): string {
  return `${headlineOf(collapse)} ${evidenceOf(collapse)}`;
}

export function headlineOf({ policy, round, kind }: Collapse): string {
  return `${policy} collapsed in round ${round}: ${KINDS[kind]}.`;
}

export function evidenceOf({ kind, split, measure, before, after }: Collapse): string {
  const subject = split === TRAIN ? measure : `${measure} on ${split}`;
  const shares = [before ?? [], after].flat().map(shareOf).join(', then ');
  const meaning = kind === 'no-learning-signal' ? ' Nothing is being learned.' : '';
  return `${subject[0].toUpperCase()}${subject.slice(1)}: ${shares}.${meaning}`;
}

function roundsOf({ from, to }: Pick<Stretch, 'from' | 'to'>): string {
  return from === to ? `round ${from}` : `rounds ${from} to ${to}`;
}

function shareOf(stretch: Stretch): string {
  return `${Math.round(100 * stretch.mean)}% in ${roundsOf(stretch)}`;
}
