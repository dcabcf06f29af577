/** Reads what a person types, for the server and the page alike: numbers, and the text of a search. */

const SCALES: Record<string, string> = { K: 'e3', M: 'e6', B: 'e9' };

/** Spells numbers as JavaScript reads them, where the page prints them as `6,142`, `12.3K` or `−0.5`. */
export function withPlainNumerals(text: string): string {
  return text
    .trim()
    .replaceAll('−', '-')
    .replace(/(?<!\d[.,]?)[1-9]\d{0,2}(,\d{3})+(?![\d,])/g, (numeral) => numeral.replaceAll(',', ''))
    .replace(/(?<=\d)[KMB]/gi, (scale) => SCALES[scale.toUpperCase()]);
}

/** Null unless it is a whole number from 0 on. */
export function wholeNumberOf(text: string): number | null {
  const numeral = withPlainNumerals(text);
  return /^\d+(\.\d+)?(e\d+)?$/.test(numeral) && Number.isSafeInteger(Number(numeral))
    ? Number(numeral)
    : null;
}

/** It tells nothing about a rollout, so it is no reason for an exact search. */
const PUNCTUATION = /(?<=[\p{L}\p{N}"”])[.,;:!?'’…]+|(?<=\p{L})-(?=\p{L})/gu;
/** What the index of words would drop: signs, accents that stand alone, and the bounds of words in scripts without spaces. */
const UNINDEXED =
  /[^\p{L}\p{N}\s"“”]|\p{No}|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}]|^[\s"]*"[\s"]*$/u;

export function needsExactSearch(query: string): boolean {
  return UNINDEXED.test(query.replace(PUNCTUATION, ' '));
}

/** What a search by words looks for: each word, and each "quoted phrase". */
export function phrasesOf(query: string): string[] {
  const plain = query.replaceAll('\0', ' ').replace(/[“”]/g, '"');
  return (plain.match(/"[^"]+"|[^\s"]+/g) ?? []).map((phrase) => phrase.replaceAll('"', ''));
}

/** What an exact search looks for: each "quoted phrase", and each stretch between. The quotes in `f("x")` are text. */
export function exactTextsOf(query: string): string[] {
  return query.split(/(?:^|\s+|(?<=\s))["“](.+?)["”](?:\s+|$)/).filter((text) => text !== '');
}

/** Matches the texts just as they are, or else as whole words in any case. Its one group holds the whole match. */
export function patternOf(texts: string[], isExact: boolean): RegExp | null {
  const literals = texts
    .filter((text) => text !== '')
    .sort((a, b) => b.length - a.length)
    .map((text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&'));
  if (literals.length === 0) return null;
  const any = `(${literals.join('|')})`;
  return isExact ? new RegExp(any, 'u') : new RegExp(`(?<![\\p{L}\\p{N}])${any}(?![\\p{L}\\p{N}])`, 'iu');
}
