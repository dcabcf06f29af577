/** The manual's pages, by their paths from the project's root. */
import { readdirSync, readFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { expect } from 'vitest';
import { packageFile } from '../../system/installation.js';

export const PAGES = [
  'README.md',
  ...readdirSync(packageFile('docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export const read = (page) => readFileSync(packageFile(page), 'utf8');

export function blocksOf(page, language) {
  return [...read(page).matchAll(/^```(\w*)\n(.*?)^```/gms)]
    .filter(([, written]) => written === language)
    .map(([, , text]) => text);
}

/** The files that a page tells its reader to save, by name. */
export function filesOf(page) {
  const saved = read(page).matchAll(/Save this as\s`([^`]+)`.*?```\w+\n(.*?)```/gs);
  return Object.fromEntries([...saved].map(([, name, text]) => [name, text]));
}

/** Fails if the page differs from `text`. With vitest's `--update`, it writes the page. */
export async function expectPage(page, text) {
  const filepath = packageFile(page);
  const formatted = await format(text, { ...(await resolveConfig(filepath)), filepath });
  await expect(formatted).toMatchFileSnapshot(filepath);
}

/** The page with `text` between the comment that begins with `marker` and the heading `next`. */
export function withSection(page, marker, next, text) {
  const [section] = new RegExp(`(?<=<!-- ${marker}:.*-->\\n)[^]*?(?=^${next}$)`, 'm').exec(read(page));
  return read(page).replace(`-->\n${section}`, () => `-->\n\n${text}\n\n`);
}
