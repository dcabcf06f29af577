/** When two problems are the same. Gold has no say in it. */
import { hash } from 'node:crypto';

/** `attachments` are its options and images. Spacing and Unicode's composed and decomposed forms make no difference. */
export function fingerprintOf(text: string, attachments: string[] = []): string {
  return attachments.length > 0 ? hash('sha256', canonicalForm(text, attachments)) : digestOf(text);
}

/** A small integer, which problems that are the same share. Most others do not. */
export function textKeyOf(text: string): number {
  return parseInt(digestOf(text).slice(0, 7), 16);
}

export function canonicalForm(text: string, attachments: string[] = []): string {
  // The pattern passes over single spaces, which makes it several times faster than \s+.
  const spaced = composed(text)
    .replace(/\s{2,}|[^\S ]/g, ' ')
    .trim();
  return attachments.length > 0 ? [spaced, ...attachments].join('\n') : spaced;
}

/** In Unicode's composed form, which changes no character below U+0300. */
export function composed(text: string): string {
  return /[^\0-\u02ff]/.test(text) ? text.normalize() : text;
}

/** A row's id and its key are asked for one after the other. */
const latest = { text: '', digest: hash('sha256', '') };

function digestOf(text: string): string {
  if (text !== latest.text) {
    latest.digest = hash('sha256', canonicalForm(text));
    latest.text = text;
  }
  return latest.digest;
}
