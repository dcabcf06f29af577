/** The records of a source that is a file, a folder, a pattern, an address or a hub data set. */
import { InputError } from '../../system/errors.js';
import type { OnProgress } from '../../system/progress.js';
import type { Columns, Json } from '../../methods/vocabulary.js';
import type { Source } from '../../spec/data.js';
import { loadUserCode, type CodeSettings } from '../custom/user-code.js';
import { chooseColumns, isObject, plainName } from './columns.js';
import type { Batches, DataFile, DataRecord, FileGetter } from './dataset.js';
import { download, isUrl, publicAddress } from './download.js';
import { hubFiles } from './hub.js';
import { localFiles } from './local-files.js';
import { isBlankRecord, noRows, oneByOne, recordsIn } from './records.js';

/** What messages call the source. */
export function sourceName({ builtin, path, hub, module }: Source): string {
  if (module) return `the rows of ${module}`;
  if (path) return isUrl(path) ? publicAddress(path) : path;
  return hub ?? `The built-in set ${builtin}`;
}

export class Origin {
  readonly warnings: string[] = [];
  private readonly narrowing?: Narrowing;
  private readonly files: DataFile[] = [];

  constructor(
    private readonly source: Source,
    private readonly options: { onProgress?: OnProgress; task: CodeSettings },
    /** By default, those of the files that the source names. */
    private getters?: FileGetter[],
  ) {
    this.narrowing = source.columns && new Narrowing(source.columns);
  }

  /** At least one, and no blank ones. */
  records(): Batches<DataRecord> {
    const { shots, prepare } = this.source;
    const records = shots ? this.withShots(shots) : this.recordsOfFiles();
    return prepare ? this.prepared(records, prepare) : records;
  }

  private async *withShots({ split, count }: NonNullable<Source['shots']>): Batches<DataRecord> {
    const shots: Columns[] = [];
    for await (const { fields } of oneByOne(
      new Origin({ ...this.source, split }, this.options).recordsOfFiles(),
    ))
      if (shots.push(fields) === count) break;
    if (shots.length < count) {
      const where = `The split ${split} of ${sourceName(this.source)}`;
      throw new InputError(`${where} has only ${shots.length} rows. Lower \`shots.count\`.`);
    }
    for await (const record of oneByOne(this.recordsOfFiles()))
      yield [{ ...record, fields: { ...record.fields, shots } }];
  }

  /** The user's file is loaded for each pass, so a function that remembers earlier rows gives the same in all. */
  private async *prepared(records: Batches<DataRecord>, reference: string): Batches<DataRecord> {
    const { code, close } = await loadUserCode('prepare', reference, this.options.task, (code, type) => {
      if (type === 'function') return { code };
      throw new InputError(`${reference} has no function for a row. Write: export default (row) => ({ … })`);
    });
    try {
      let isEmpty = true;
      for await (const record of oneByOne(records)) {
        const fields = (await code.call(code.source.name, record.fields).catch((error: unknown) => {
          throw error instanceof InputError ? new InputError(`${record.place}: ${error.message}`) : error;
        })) as Json;
        if (fields === null) continue;
        if (!isObject(fields))
          throw new InputError(`${record.place}: ${reference} must return a row, or null to leave it out.`);
        isEmpty = false;
        yield [{ ...record, fields }];
      }
      if (isEmpty) throw new InputError(`${reference} left out every row. Return those to keep.`);
    } finally {
      await close();
    }
  }

  /** A file is downloaded once, when its first record is needed. */
  private async *recordsOfFiles(): Batches<DataRecord> {
    const { columns, fields = {} } = this.source;
    const options = { columns, expected: Object.values(fields).flat() };
    const { narrowing } = this;
    let filled = 0;
    function* filledAmong(batch: Iterable<DataRecord>): Generator<DataRecord> {
      for (const whole of batch) {
        const record = narrowing?.narrow(whole) ?? whole;
        if (isBlankRecord(record)) continue;
        filled++;
        yield record;
      }
    }

    this.getters ??= await this.listFiles();
    for (const [index, getFile] of this.getters.entries()) {
      for await (const batch of recordsIn((this.files[index] ??= await getFile()), options))
        yield filledAmong(batch);
    }
    if (filled > 0) return;
    this.requireColumns();
    throw noRows(sourceName(this.source));
  }

  /** Each of `columns` must be in one of the rows read so far. */
  requireColumns(): void {
    const present = [...(this.narrowing?.present ?? [])];
    if (present.length > 0) chooseColumns(present, this.source.columns ?? [], sourceName(this.source));
  }

  private async listFiles(): Promise<FileGetter[]> {
    const { path, hub = '', subset, split } = this.source;
    const onWarning = (warning: string): void => void this.warnings.push(warning);
    const reporting = { onProgress: this.options.onProgress, onWarning };
    if (!path) return hubFiles({ hub, subset, split: split ?? 'train', ...reporting });
    if (!isUrl(path))
      return (await localFiles(path, split, onWarning)).map((file) => () => Promise.resolve(file));
    const name = publicAddress(path);
    return [
      async () => ({
        path: await download({ url: path, name, ...reporting }),
        name,
        folder: null,
        isShard: false,
      }),
    ];
  }
}

/** Keeps only the `columns` of each record, and remembers which columns there were. */
class Narrowing {
  private readonly wanted: Set<string>;
  readonly present = new Set<string>();

  constructor(columns: string[]) {
    this.wanted = new Set(columns.map(plainName));
  }

  narrow(record: DataRecord): DataRecord {
    const entries = Object.entries(record.fields);
    for (const [column] of entries) this.present.add(column);
    const kept = entries.filter(([column]) => this.wanted.has(plainName(column)));
    return { ...record, fields: Object.fromEntries(kept) };
  }
}
