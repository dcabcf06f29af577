import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { packageFile } from '../../system/installation.js';
import { PAGES, read } from './pages.js';

const proseOf = (page) => read(page).replace(/^```.*?^```/gms, '');

/** As GitHub makes them. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test.each(PAGES)('every link in %s leads to a file and a heading', (page) => {
  const links = [...proseOf(page).matchAll(/\]\((?!https:)([^)]*)\)/g)].map(([, link]) => link);
  const broken = links.filter((link) => {
    const [path, anchor] = link.split('#');
    const target = path === '' ? page : join(dirname(page), path);
    return !existsSync(packageFile(target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test.each(PAGES)('every source file that %s names exists', (page) => {
  const paths = [...read(page).matchAll(/`((?:[\w-]+\/)+[\w-]+\.(?:ts|py|txt|yaml))`/g)].map(
    ([, path]) => path,
  );
  const found = (path) => globSync([path, `*/${path}`, `experiments/*/${path}`], { cwd: packageFile() });
  expect(paths.filter((path) => found(path).length === 0)).toEqual([]);
});

test('the README links to every page', () => {
  expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`](${page})`))).toEqual([]);
});

test('every page that a message or a comment names exists', () => {
  const files = globSync('**/*.{ts,tsx,js,py,yaml}', {
    cwd: packageFile(),
    ignore: ['node_modules', 'dist'],
  });
  const named = files.flatMap((file) => read(file).match(/(?<![\w/])docs\/[\w-]+\.md/g) ?? []);
  expect(named.length).toBeGreaterThan(20);
  expect([...new Set(named)].filter((page) => !PAGES.includes(page))).toEqual([]);
});
