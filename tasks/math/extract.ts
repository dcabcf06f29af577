/** Finds the final answer of a text. A box counts before answer tags, and those before a phrase such as "the answer is". */
import type { StopReason } from '../../methods/vocabulary.js';
import type { Passage } from '../kind.js';
import { type Block, type Context, contextOf, findBoxes, findTagged, textOf } from '../spans.js';
import { announcedAnswer, type Found } from './announcements.js';
import { isDenied, isStated } from './clauses.js';
import { areEquivalent, isRounded } from './equal.js';
import { isHedged } from './hedges.js';
import { MAX_ANSWER_CHARACTERS, MAX_PROSE_CHARACTERS } from './limits.js';
import { lastRun, withoutDelimiters } from './mentions.js';
import { normalise } from './normalise.js';
import { plainNumber } from './numerals.js';
import { isBareAnswer, isSentence, lastMention } from './prose.js';

/** What may stand between the boxes of one answer, once spacing is gone: ", ", " and y = ", " for (a) and ". */
const JOINS_BOXES = /^(?:[,;]|[^.\n]{0,20}(?:and|or))?(?:\w{1,3}=)?$/;
const MAX_BOXES = 10;

/** In canonical form. Null when there is none, or a second guess stands beside it. */
export function extractAnswer(passage: Passage, lastNumber: boolean, problem = ''): string | null {
  const mayGuess = lastNumber && passage.stop === 'end';
  const found = findMarked(passage) ?? (mayGuess ? findLastStated(ending(passage.text)) : null);
  const answer = unlessHedged(found, passage, problem);
  return answer === null ? null : canonical(answer);
}

/** Gold is mostly the answer alone, but may be a whole worked solution. */
export function extractGold(gold: string): string | null {
  const found = findMarked({ text: gold, stop: 'end', isAnswerBlock: false }) ?? findInBlock(gold);
  return canonical(found.answer);
}

/** The answer that a box, answer tags or a phrase marks. */
export function findMarked({ text, stop, isAnswerBlock }: Passage): Found | null {
  const boxes = findBoxes(text);
  const boxed = findBoxed(text, boxes);
  if (boxed) {
    const { end } = boxes[boxes.length - 1];
    const revision = findRevision(boxed, text.slice(end), stop);
    return revision ? within(revision, { before: text.slice(0, end), after: '' }) : boxed;
  }
  if (isAnswerBlock) return findInAnswerBlock(text);
  const tagged = findTagged(text, 'answer').at(-1);
  if (!tagged) return announcedAnswer(ending(text), stop);
  return within(findInAnswerBlock(textOf(text, tagged.inside)), contextOf(text, tagged));
}

/** The answer as it is written, if the reply holds to it and to no other. */
export function unlessHedged(found: Found | null, { around, stop }: Passage, problem: string): string | null {
  if (found === null) return null;
  const { before = '', after = '' } = around ?? {};
  // The clause that the cap cut short has not ended.
  const placed = within(found, { before, after: stop === 'length' ? `${after}…` : after });
  return isDenied(placed) || isHedged({ ...found, ...placed }, problem) ? null : found.answer;
}

export function boxedAnswer(text: string): string | null {
  return text.includes('box') ? (findBoxed(text, findBoxes(text))?.answer ?? null) : null;
}

/** An empty box only echoes the prompt. Boxes side by side are one list, as the roots of an equation are. */
function findBoxed(text: string, allBoxes: Block[]): Found | null {
  const boxes = allBoxes.filter(({ inside }) => /\S/.test(textOf(text, inside)));
  // Boxes come in order of closing, so one that encloses another follows it.
  const innermost = boxes.filter((box, at) => at === 0 || box.start >= boxes[at - 1].end);
  const run = lastRun(text, innermost.slice(-MAX_BOXES), JOINS_BOXES);
  if (run.length === 0) return null;
  const answers = run.map(({ inside }) => textOf(text, inside));
  const isOneAnswer = answers.every((answer, at) => at === 0 || areEquivalent(answer, answers[0]));
  return {
    answer: isOneAnswer ? answers[0] : answers.join(', '),
    ...contextOf(text, { start: run[0].start, end: run[run.length - 1].end }),
  };
}

/** A box may hold a mere step. Then a later "the final answer is 5" counts, or a value announced at the very end. */
function findRevision(boxed: Found, afterBoxes: string, stop: StopReason): Found | null {
  const rest = ending(afterBoxes);
  const start = rest.search(/\bfinal answer is\b/i);
  const final = start < 0 ? null : announcedAnswer(rest.slice(start), stop);
  if (final && /\d/.test(final.answer) && isBareAnswer(final.answer))
    return within(final, { before: rest.slice(0, start), after: '' });
  const closing = findMarked({ text: rest, stop, isAnswerBlock: false });
  if (!closing || closing.isInferred || !isBareAnswer(closing.answer)) return null;
  if (/[\p{L}\d]/u.test(closing.after)) return null;
  const isRevised = !areEquivalent(boxed.answer, closing.answer) && !isRounded(closing.answer, boxed.answer);
  return isRevised ? closing : null;
}

function findInAnswerBlock(block: string): Found {
  return announcedAnswer(ending(block), 'end') ?? findInBlock(block);
}

/** All of a text that should hold nothing but the answer, unless it is a sentence about it. */
function findInBlock(block: string): Found {
  const text = ending(block).trim();
  return (isSentence(text) ? findLastMention(text) : null) ?? { answer: text, before: '', after: '' };
}

function findLastStated(text: string): Found | null {
  const found = findLastMention(text);
  return found && isStated(found) ? { ...found, isInferred: true } : null;
}

function findLastMention(text: string): Found | null {
  const answer = lastMention(text);
  if (answer === null) return null;
  // Several formulas that were joined into a list do not stand in the text as such.
  const start = text.lastIndexOf(answer);
  if (start < 0) return { answer, before: '', after: '' };
  return { answer, ...contextOf(text, { start, end: start + answer.length }) };
}

function within({ answer, before, after }: Found, outer: Context): Found {
  return { answer, before: outer.before + before, after: after + outer.after };
}

function ending(text: string): string {
  return text.slice(-MAX_PROSE_CHARACTERS);
}

/** A number in its shortest form, also at the end of a sum such as 2 + 3 = 5; anything else as it is written. */
function canonical(answer: string): string | null {
  if (answer.length > MAX_ANSWER_CHARACTERS) return null;
  const text = normalise(answer);
  if (!/[\p{L}\d∞]|\\\{/u.test(text)) return null;
  const number = plainNumber(text.replace(/^[-+*/\d.,() =]+= ?/, ''));
  return number ?? withoutDelimiters(answer.replace(/\s+/g, ' ').trim());
}
