/** The bounds that keep the work on any answer small. docs/data.md states the same figures. */

/** A longer answer is no answer. */
export const MAX_ANSWER_CHARACTERS = 1_000;

/** An answer beyond one of these three is not evaluated: it equals only what is written the same way. */
export const MAX_NESTING = 24;
export const MAX_ITEMS = 100;
export const MAX_BITS = 16_384;

/** Boxes and tags are found anywhere; announcements and last numbers only this near the end. */
export const MAX_PROSE_CHARACTERS = 20_000;

/** Of the boxes and tags on either side of an answer, only so many are compared with it. */
export const MAX_MARKS = 100;
