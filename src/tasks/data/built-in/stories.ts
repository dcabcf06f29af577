/** The built-in word problems. Each takes two steps with small numbers, so that tiny models can work it out. */
import { deriveSeed, randomStream, shuffled } from '../../../methods/random.js';
import { sum } from '../../../methods/statistics.js';
import type { Candidate } from '../dataset.js';
import { candidatesOf } from './candidates.js';

const SIZES = { train: 2000, test: 500 };
const TEST_CALCULATIONS = 100;
const STARTS = [2, 3, 4, 5, 6, 7, 8, 9, 10];
const CHANGES = [-5, -4, -3, -2, 2, 3, 4, 5];

/** In `gains` and `loses`, # stands for the number. */
const SETTINGS = [
  { holder: 'bus', things: 'passengers', gains: '# more get on', loses: '# get off' },
  { holder: 'pond', things: 'ducks', gains: '# more arrive', loses: '# fly away' },
  { holder: 'shop', things: 'lamps', gains: 'it buys # more', loses: 'it sells #' },
  { holder: 'shelf', things: 'books', gains: '# more are added', loses: '# are taken away' },
  { holder: 'farm', things: 'goats', gains: '# more are born', loses: '# are sold' },
  { holder: 'club', things: 'members', gains: '# more join', loses: '# leave' },
  { holder: 'basket', things: 'apples', gains: '# more are put in', loses: '# are eaten' },
  { holder: 'garage', things: 'cars', gains: '# more drive in', loses: '# drive out' },
];
type Setting = (typeof SETTINGS)[number];

/** The start and the two changes, with their signs. */
type Terms = [start: number, first: number, second: number];

/** A split tells each of its calculations in one setting after another. No calculation is in both splits. */
export function stories(split: 'train' | 'test'): Candidate[] {
  const all = shuffled(calculations(), randomStream(deriveSeed('stories')));
  const own = split === 'test' ? all.slice(0, TEST_CALCULATIONS) : all.slice(TEST_CALCULATIONS);
  const problems = Array.from({ length: SIZES[split] }, (_, index) => {
    const [telling, place] = [Math.floor(index / own.length), index % own.length];
    const setting = SETTINGS[(telling + place) % SETTINGS.length];
    return { text: told(own[place], setting), answer: sum(own[place]) };
  });
  return candidatesOf(problems);
}

/** Something is left after each step. */
function calculations(): Terms[] {
  return STARTS.flatMap((start) =>
    CHANGES.flatMap((first) => CHANGES.map((second): Terms => [start, first, second])),
  ).filter(([start, first, second]) => start + first > 1 && start + first + second > 0);
}

function told([start, ...changes]: Terms, { holder, things, gains, loses }: Setting): string {
  const [first, second] = changes.map((change) =>
    (change > 0 ? gains : loses).replace('#', String(Math.abs(change))),
  );
  return `A ${holder} has ${start} ${things}. First ${first}. Then ${second}. How many ${things} does it have now?`;
}
