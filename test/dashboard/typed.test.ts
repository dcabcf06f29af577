import { expect, it } from 'vitest';
import { exactTextsOf, needsExactSearch, wholeNumberOf, withPlainNumerals } from '../../dashboard/typed.js';

it.each([
  ['3,000', 3000],
  [' 1,234,567 ', 1234567],
  ['12.3K', 12300],
  ['0', 0],
  ['1,5', null],
  ['0,500', null],
  ['1,0000', null],
  ['2.5', null],
  ['-1', null],
  ['', null],
  ['9'.repeat(20), null],
])('reads %j as the whole number %s', (text, number) => expect(wholeNumberOf(text)).toBe(number));

it('reads both ends of a span as the page prints them', () => {
  expect(['1,000..3,000', '<−0.5'].map(withPlainNumerals)).toEqual(['1000..3000', '<-0.5']);
});

it('needs an exact search for signs, and not for the punctuation of a sentence', () => {
  const prose = ['It is 3.14.', "Wait, that's wrong!", 'step-by-step', '“as an AI”, why?'];
  const signs = ['26 * 7', '-5', 'f(x)', '...', 'x²', '答案', '"'];
  expect([...prose, ...signs].filter(needsExactSearch)).toEqual(signs);
});

it.each([
  ['26 * 7 ', ['26 * 7 ']],
  ['“26 * 7”', ['26 * 7']],
  ['"a b" "c d" 26 * 7', ['a b', 'c d', '26 * 7']],
  ['print("hi")', ['print("hi")']],
  ['""hi""', ['"hi"']],
])('searches exactly for %j as %j', (query, texts) => expect(exactTextsOf(query)).toEqual(texts));
