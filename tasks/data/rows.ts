/**
 * Turns records into problems and their gold, as they stream past. How to read them is guessed from the first rows and
 * checked against all that follow, so a file is read again only if a later row proves the guess wrong.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Columns, Json } from '../../methods/vocabulary.js';
import type { Fields } from '../../spec/data.js';
import { isBlank, scalarText, valueAt } from './columns.js';
import { contextOf } from './context.js';
import { CHAT_CONTEXT } from './conversation.js';
import type { Batches, Candidate, DataRecord, Pool } from './dataset.js';
import { fingerprintOf } from './fingerprint.js';
import { GoldReader, type Notation, USUAL_NOTATION } from './gold.js';
import { imageReferences, readImage, withoutImageMarkers } from './images.js';
import { listIn } from './lists.js';
import { CODE_NAMES } from './names.js';
import { optionsIn, shuffledOptions, withoutOptionList } from './options.js';
import type { Origin } from './origin.js';
import { partitioner } from './partition.js';
import { badField, ColumnSurvey, findRoles, type Meaning } from './roles.js';
import { statementOf } from './statement.js';

const ROWS_TO_GUESS_FROM = 100;

export class RecordPool implements Pool {
  /** It covers every pass, so that the roles settle. */
  private readonly survey: ColumnSurvey;
  private notation = USUAL_NOTATION;
  private latest?: { first: DataRecord; reader: RowReader };

  constructor(
    private readonly origin: Origin,
    private readonly name: string,
    private readonly fields: Fields = {},
  ) {
    this.survey = new ColumnSurvey(fields);
  }

  async *candidates(): Batches<Candidate> {
    const { survey } = this;
    const opening: DataRecord[] = [];
    let reader: RowReader | undefined;
    const begin = (): RowReader => this.begin(opening[0]);
    function* readOpening(): Generator<Candidate> {
      reader = begin();
      for (const record of opening) yield reader.read(record);
    }
    function* read(batch: Iterable<DataRecord>): Generator<Candidate> {
      for (const record of batch) {
        survey.add(record);
        if (reader) yield reader.read(record);
        else if (opening.push(record) === ROWS_TO_GUESS_FROM) yield* readOpening();
      }
    }
    for await (const batch of this.origin.records()) yield read(batch);
    if (!reader) yield readOpening();
  }

  conclude(): ReturnType<Pool['conclude']> {
    if (!this.latest) throw new Error(`${this.name} has not been read.`);
    const { first, reader } = this.latest;
    this.origin.requireColumns();
    this.survey.requireMapped(first);
    const assumed = [reader.meaning, this.notation];
    this.notation = reader.gold.notation;
    if (!isDeepStrictEqual(assumed, [this.meaningOf(first), this.notation])) return null;
    reader.gold.signs.requireClear();
    const { format, encoding } = first.file;
    return {
      layout: { format, encoding, ...reader.meaning.roles },
      warnings: [
        ...this.origin.warnings,
        ...reader.gold.warnings.map((warning) => `In ${this.name}, ${warning}`),
      ],
    };
  }

  private begin(first: DataRecord): RowReader {
    try {
      this.survey.requireMapped(first, 'problem');
      this.latest = {
        first,
        reader: new RowReader(this.meaningOf(first), this.notation, !this.fields.problem),
      };
      return this.latest.reader;
    } catch (error) {
      // A misspelling in `columns` is then the likelier cause.
      this.origin.requireColumns();
      throw error;
    }
  }

  private meaningOf(first: DataRecord): Meaning {
    return findRoles(this.survey.columns, this.fields, first);
  }
}

/** Reads the records of one pass. */
export class RowReader {
  readonly gold: GoldReader;
  private readonly partition: ReturnType<typeof partitioner>;

  constructor(
    readonly meaning: Meaning,
    notation: Notation,
    private readonly readsPassages: boolean,
  ) {
    this.gold = new GoldReader(meaning, notation);
    this.partition = partitioner(meaning.roles);
  }

  read(record: DataRecord): Candidate {
    const { roles, isCode } = this.meaning;
    const { fields, place, file } = record;
    const images = imageReferences(record, roles.images);
    const statement = statementOf(record, roles.problem, isCode);
    const shuffled = roles.distractors.length > 0 ? shuffledOptions(record, roles, statement) : undefined;
    const options = shuffled?.options ?? optionsIn(record, roles.options);
    const text = withoutOptionList(images.length > 0 ? withoutImageMarkers(statement) : statement, options);

    const { shown, withheld } = this.partition(fields);
    if (isCode) Object.assign(shown, codeColumns(shown));
    if (options.length > 0) shown.options = options;
    const context = contextOf(shown, text, { column: roles.problem[0], readsPassages: this.readsPassages });
    if (CHAT_CONTEXT in shown)
      throw badField(record, `cohort uses the name ${CHAT_CONTEXT}`, 'Rename that column.');
    if (context) shown[CHAT_CONTEXT] = context as unknown as Json;
    const column = roles.id;
    return {
      text,
      columns: shown,
      gold: { answer: shuffled?.letter ?? this.gold.read(record, text, options), columns: withheld },
      ownId:
        column === null
          ? undefined
          : { column, value: scalarText(valueAt(fields, column))?.trim() ?? '', record },
      fingerprint: () => fingerprintOf(text, [...options, ...images]),
      readImages:
        images.length > 0
          ? () => Promise.all(images.map((image) => readImage(image, file.folder, place)))
          : undefined,
    };
  }
}

/** The code task's columns under their exact names, with lists restored where a table flattened them. */
function codeColumns(columns: Columns): Columns {
  const entries = CODE_NAMES.map((name) => [name, valueAt(columns, name) ?? null] as const);
  const filled = entries.filter(([, value]) => !isBlank(value));
  return Object.fromEntries(filled.map(([name, value]) => [name, listIn(value) ?? value]));
}
