import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { MAX_ENTRIES, SealedCache } from '../../system/sealed-cache.js';
import { userFiles } from '../support/user-files.js';

afterEach(() => vi.unstubAllEnvs());

function emptyCache() {
  const path = userFiles();
  vi.stubEnv('COHORT_CACHE', path());
  const files = () => readdirSync(path('notes')).map((name) => path(`notes/${name}`));
  return { cache: new SealedCache('notes'), files };
}

test('an entry shows neither its key nor its value, and only to its owner', async () => {
  const { cache, files } = emptyCache();
  await cache.set('private key', { row: 'private row' });
  expect([await cache.get('private key'), await cache.get('other')]).toEqual([
    { row: 'private row' },
    undefined,
  ]);
  const [file] = files();
  expect(file + readFileSync(file, 'latin1')).not.toMatch(/private (key|row)/);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('an entry that is changed or cut anywhere reads as none', async () => {
  const { cache, files } = emptyCache();
  await cache.set('key', 'value');
  const [file] = files();
  const whole = readFileSync(file);
  for (let at = 0; at < whole.length; at++) {
    for (const damaged of [whole.subarray(0, at), whole.with(at, whole[at] ^ 1)]) {
      writeFileSync(file, damaged);
      expect(await cache.get('key')).toBeUndefined();
    }
  }
});

test('it does not grow without end', async () => {
  const { cache, files } = emptyCache();
  for (let key = 0; key < MAX_ENTRIES + 3; key++) await cache.set(String(key), key);
  expect(files()).toHaveLength(MAX_ENTRIES);
});

test('a cache that cannot be written stays empty', async () => {
  vi.stubEnv('COHORT_CACHE', userFiles({ file: '' })('file'));
  const cache = new SealedCache('notes');
  await cache.set('key', 'value');
  expect(await cache.get('key')).toBeUndefined();
});
