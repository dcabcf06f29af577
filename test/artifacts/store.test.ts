import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { getSave, putCheckpoint, putSave } from '../../artifacts/checkpoints.js';
import { pack, unpack } from '../../artifacts/encoding.js';
import { DamagedArtifact, openStore } from '../../artifacts/store.js';

const location = mkdtempSync(join(tmpdir(), 'cohort-store-'));
const folderOf = async (run) => (await openStore({ location, run })).checkpoints;
afterAll(() => rmSync(location, { recursive: true }));

test('an artifact is named by its SHA-256, and racing writers leave one whole file', async () => {
  const folder = await folderOf('race');
  const ids = await Promise.all([1, 2, 3].map(() => folder.put(Buffer.from('abc'))));
  expect(new Set(ids)).toEqual(new Set(['ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad']));
  expect(readdirSync(join(location, folder.name))).toEqual([ids[0]]);
});

test('a truncated or missing artifact is never returned, and writing it again heals it', async () => {
  const folder = await folderOf('damage');
  const id = await folder.put(Buffer.from('weights'));
  truncateSync(join(location, folder.name, id), 3);
  await expect(folder.get(id)).rejects.toThrow(DamagedArtifact);
  await expect(folder.get('0'.repeat(64))).rejects.toThrow(/missing/);
  await folder.put(Buffer.from('weights'));
  expect(Buffer.from(await folder.get(id)).toString()).toBe('weights');
});

test("clearing one run's folder leaves another's equal artifact", async () => {
  const [one, other] = await Promise.all(['one', 'other'].map(folderOf));
  const [id] = await Promise.all([one, other].map((folder) => folder.put(Buffer.from('same'))));
  await one.keepOnly(new Set());
  await expect(one.get(id)).rejects.toThrow(DamagedArtifact);
  await expect(other.get(id)).resolves.toHaveLength(4);
  expect([await one.has(id), await other.has(id)]).toEqual([false, true]);
});

test('a checkpoint comes back exactly through files, and its digest is of the weights alone', async () => {
  const folder = await folderOf('checkpoint');
  const [weights, moments, copy] = ['weights', 'moments', 'copy'].map((name) => join(location, name));
  writeFileSync(weights, 'abcd');
  writeFileSync(moments, 'efghijklmnop');
  const saved = await putCheckpoint(folder, weights, moments);
  expect(saved).toMatchObject({ weights: await folder.put(Buffer.from('abcd')), bytes: 16 });
  expect(await putCheckpoint(folder, weights)).toEqual({ weights: saved.weights, optimiser: null, bytes: 4 });
  await folder.getFile(saved.optimiser, copy);
  expect(readFileSync(copy, 'utf8')).toBe('efghijklmnop');

  truncateSync(join(location, folder.name, saved.optimiser), 3);
  await expect(folder.getFile(saved.optimiser, copy)).rejects.toThrow(/damaged/);
  await expect(folder.getFile('0'.repeat(64), copy)).rejects.toThrow(/missing/);
});

test('typed arrays keep their type through packing, wherever they lie in their buffer', () => {
  const value = {
    text: 'π\0',
    ids: Int32Array.of(9, -1, 2).subarray(1),
    logProbs: Float32Array.of(-0.1),
    none: null,
  };
  expect(unpack(pack(value))).toEqual(value);
});

test('a save is written in the store and read from there, with no copy, and is checked on its way back', async () => {
  const folder = await folderOf('save');
  let written;
  const { artifacts } = await putSave(folder, 'a', async (out) => {
    expect(out).toContain(join(location, folder.name));
    writeFileSync(join(out, 'weights'), 'abc');
    written = statSync(join(out, 'weights')).ino;
  });
  expect((await folder.list()).sort()).toEqual(artifacts.toSorted());

  const local = () => mkdtempSync(join(location, 'local-'));
  const read = local();
  await getSave(folder, artifacts[0], read);
  expect(statSync(join(read, 'weights')).ino).toBe(written);
  truncateSync(join(location, folder.name, artifacts[1]), 1);
  await expect(getSave(folder, artifacts[0], local())).rejects.toThrow('damaged');
  await folder.delete([artifacts[1]]);
  await expect(getSave(folder, artifacts[0], local())).rejects.toThrow('missing');
});

test("a save that fails leaves nothing, and clears what a killed one left, but not another policy's", async () => {
  const folder = await folderOf('failed');
  for (const left of ['partial.a.killed', 'partial.b.live']) {
    mkdirSync(join(location, folder.name, left), { recursive: true });
    writeFileSync(join(location, folder.name, left, 'weights'), 'abc');
  }
  await expect(putSave(folder, 'a', () => Promise.reject(new Error('No room')))).rejects.toThrow('No room');
  expect(await folder.list()).toEqual(['partial.b.live', 'partial.b.live/weights']);
  await folder.keepOnly(new Set());
  expect(await folder.list()).toEqual([]);
});
