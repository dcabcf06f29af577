/** Which rows of a source are used: `where`, then `holdout`, then `limit`. None of them sees gold. */
import { InputError } from '../../system/errors.js';
import type { Source } from '../../spec/data.js';
import type { Candidate, DataSet, Pool } from './dataset.js';
import { Ids } from './ids.js';
import { checkRows } from './limits.js';
import { type Row, type Split, SplitWriter } from './split.js';
import { RowFilter } from './where.js';

/** However low `limit` is, this many rows are read, since they show how a column is written. */
const MIN_ROWS_READ = 1000;

/** What a pass assumes, because only an earlier one could find it out. */
interface Assumptions {
  usesOwnIds: boolean;
  /** The problems with fingerprints up to this one are held out. */
  lastHeldOut?: string;
}

interface Pass {
  filter: RowFilter;
  ids: Ids;
  /** Only with `holdout`: those of all the rows that meet `where`. */
  fingerprints: string[];
  train: SplitWriter;
  heldOut: { id: string; fingerprint: string; candidate: Candidate }[];
}

export async function select(pool: Pool, source: Source, name: string): Promise<DataSet> {
  let assumed: Assumptions = { usesOwnIds: true };
  for (;;) {
    const pass = await readOnce(pool, source, assumed, name);
    const { fault } = pass.ids;
    const used = assumed;
    assumed = {
      usesOwnIds: fault === undefined,
      lastHeldOut: lastHeldOut(pass.fingerprints, source.holdout),
    };
    const conclusion = pool.conclude();
    if (!conclusion) continue;
    const { layout, warnings } = conclusion;
    pass.filter.requireMatch(layout, name);
    if (used.usesOwnIds !== assumed.usesOwnIds || used.lastHeldOut !== assumed.lastHeldOut) continue;

    if (pass.train.length === 0) {
      throw new InputError(
        `${name}: \`holdout: ${source.holdout}\` leaves none of its ${pass.fingerprints.length} problems to train on. Lower it.`,
      );
    }
    return Object.assign(pass.train.finish(), {
      heldOut: await inHashOrder(pass.heldOut, name),
      layout: fault ? { ...layout, id: null } : layout,
      warnings: fault
        ? [`In ${name}, ${fault}, so ids are derived from the problems.`, ...warnings]
        : warnings,
    });
  }
}

async function readOnce(pool: Pool, source: Source, assumed: Assumptions, name: string): Promise<Pass> {
  const { where, holdout, limit = Infinity } = source;
  const pass: Pass = {
    filter: new RowFilter(where),
    ids: new Ids(assumed.usesOwnIds),
    fingerprints: [],
    train: new SplitWriter(name),
    heldOut: [],
  };
  let read = 0;
  let matched = 0;
  for await (const batch of pool.candidates()) {
    for (const candidate of batch) {
      read++;
      if (pass.filter.keeps(candidate.columns)) {
        checkRows(++matched, name);
        const id = pass.ids.next(candidate);
        const trains = !holdout || staysInTraining(pass, id, candidate, assumed);
        if (trains && pass.train.length < limit)
          pass.train.add(rowOf(id, candidate), candidate.readImages && (await candidate.readImages()));
      }
      // Which problems are held out must not depend on `limit`, so that takes every row.
      if (!holdout && pass.train.length === limit && read >= MIN_ROWS_READ) return pass;
    }
  }
  return pass;
}

/** The first pass only gathers fingerprints. */
function staysInTraining(
  pass: Pass,
  id: string,
  candidate: Candidate,
  { lastHeldOut }: Assumptions,
): boolean {
  const fingerprint = candidate.fingerprint();
  pass.fingerprints.push(fingerprint);
  if (lastHeldOut === undefined) return false;
  if (fingerprint <= lastHeldOut) pass.heldOut.push({ id, fingerprint, candidate });
  return fingerprint > lastHeldOut;
}

/** Copies of a problem stay together, even where that sets a few more aside than were asked for. */
function lastHeldOut(fingerprints: string[], holdout?: number): string | undefined {
  if (!holdout) return undefined;
  const count = holdout < 1 ? Math.max(1, Math.round(holdout * fingerprints.length)) : holdout;
  return fingerprints.sort().at(Math.min(count, fingerprints.length) - 1);
}

async function inHashOrder(rows: Pass['heldOut'], name: string): Promise<Split> {
  const writer = new SplitWriter(name);
  rows.sort((a, b) => Number(a.fingerprint > b.fingerprint) - Number(a.fingerprint < b.fingerprint));
  for (const { id, candidate } of rows) writer.add(rowOf(id, candidate), await candidate.readImages?.());
  return writer.finish();
}

function rowOf(id: string, { text, columns, gold }: Candidate): Row {
  return { problem: { id, text, columns }, gold };
}
