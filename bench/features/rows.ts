/** Made-up rows of data. Each follows from its index alone. */
import { basename } from 'node:path';

const SENTENCES = [
  'A baker fills each tray with rolls, and carries the full trays to the market before dawn.',
  'Zoë runs the stall, where a roll costs €2 and a loaf costs €5.',
  'The oven is old, so she writes "check the door" on a card above it.',
  'On Sundays her brother helps, and they open 30 minutes earlier.',
  'What is left at noon goes to the school across the square.',
];

/** Pairs of gold and an answer. Most are equal, and written differently. */
const ANSWERS: ((n: number) => [string, string])[] = [
  (n) => [`${n}`, `${n}.0`],
  (n) => [`${1000 * n}`, (1000 * n).toLocaleString('en-US')],
  (n) => [`\\frac{${n}}{4}`, `${n / 4}`],
  (n) => [`${n}\\sqrt{2}`, `\\sqrt{${2 * n * n}}`],
  (n) => [`x^2 + ${2 * n}x + ${n * n}`, `(x + ${n})^2`],
  (n) => [`(${n}, \\infty)`, `\\left(${n},\\infty\\right)`],
  (n) => [`\\frac{\\pi}{${n}}`, `\\dfrac{\\pi}{${n + 1}}`],
  (n) => [`${n}`, `${n + 1} \\text{ rolls}`],
];

/** Shaped like GSM8K, at about 400 bytes. The folder's name is in it, so that no cache knows the file from another. */
export function wordProblem(folder: string, index: number): object {
  const [trays, rolls] = [index + 2, (index % 89) + 11];
  const story = Array.from(
    { length: 2 + (index % 5) },
    (_, at) => SENTENCES[(index + at) % SENTENCES.length],
  );
  return {
    question: `${story.join(' ')} Shop ${basename(folder)} has ${trays} trays of ${rolls} rolls. How many rolls is that?`,
    answer: `Multiply: ${trays} * ${rolls} = ${trays * rolls}.\n#### ${trays * rolls}`,
  };
}

/** A row for `cohort grade`. Each step has about 40 tokens. */
export function gradedOutput(index: number, steps: number): object {
  const [gold, answer] = ANSWERS[index % ANSWERS.length](index + 2);
  const step = (_: unknown, at: number): string =>
    `Then $a_{${at}} = \\frac{${index + at}}{x - ${at}}$, so \\[ a_{${at}}^2 \\le ${index * at}. \\]`;
  return {
    gold,
    output: `${Array.from({ length: steps }, step).join('\n')}\nSo we get $\\boxed{${answer}}$.`,
  };
}
