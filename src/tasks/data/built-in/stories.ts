/** The built-in word problems. Each takes two steps with small numbers, so that tiny models can work it out. */
import { deriveSeed, randomInteger, randomStream, shuffled, type Random } from '../../../methods/random.js';
import { sum } from '../../../methods/statistics.js';
import type { Candidate } from '../dataset.js';
import { candidatesOf } from './candidates.js';

const SIZES = { train: 2000, test: 500 };
const START = { min: 4, max: 20 };
const CHANGE = { min: 2, max: 9 };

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

interface Story {
  text: string;
  /** The start and the two changes, with their signs. */
  terms: number[];
}

export function stories(split: 'train' | 'test'): Candidate[] {
  const all = distinctStories(SIZES.test + SIZES.train);
  const chosen = split === 'test' ? all.slice(0, SIZES.test) : all.slice(SIZES.test);
  return candidatesOf(chosen.map(({ text, terms }) => ({ text, answer: sum(terms) })));
}

/** No two have the same terms, so no calculation crosses splits in other words. */
function distinctStories(total: number): Story[] {
  const random = randomStream(deriveSeed('stories'));
  const found = new Map<string, Story>();
  while (found.size < total) {
    const story = randomStory(random);
    const [start, first, second] = story.terms;
    if (start + first > 0 && start + first + second > 0) found.set(story.terms.join(), story);
  }
  return [...found.values()];
}

function randomStory(random: Random): Story {
  const [{ holder, things, gains, loses }] = shuffled(SETTINGS, random);
  const start = randomInteger(random, START.min, START.max);
  const changes = [0, 1].map(() => (random() < 0.5 ? 1 : -1) * randomInteger(random, CHANGE.min, CHANGE.max));
  const [first, second] = changes.map((change) =>
    (change > 0 ? gains : loses).replace('#', String(Math.abs(change))),
  );
  return {
    text: `A ${holder} has ${start} ${things}. First ${first}. Then ${second}. How many ${things} does it have now?`,
    terms: [start, ...changes],
  };
}
