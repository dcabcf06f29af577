/** Text from a stream of bytes, as editors and spreadsheets on any system save it. */
import { isAscii, isUtf8 } from 'node:buffer';
import { analyse } from 'chardet';
import { InputError } from '../../../system/errors.js';
import type { Encoding, OpenFile } from '../dataset.js';
import { MAX_ROW_CHARACTERS, mebibytes } from '../limits.js';

const UNICODE: Encoding[] = ['UTF-16LE', 'UTF-16BE', 'UTF-8'];
/** What chardet gives to UTF-8 with a few bad bytes. */
const MIN_CONFIDENCE = 25;
const SAMPLE_BYTES = 2 ** 14;

/** The part of a file that has been decoded and not yet parsed. Lines end in `\n`, and there is no byte-order mark. */
export class TextWindow {
  text = '';
  /** The number of the line on which `text` begins. */
  line = 1;
  isLast = false;
  /** Undefined while all has been ASCII, which says nothing about the encoding. */
  private decoder?: InstanceType<typeof TextDecoder>;
  private heldBack: Buffer = Buffer.alloc(0);
  private returns = '';

  constructor(
    private readonly chunks: AsyncIterator<Buffer>,
    readonly file: OpenFile,
  ) {}

  /** At least doubles the text, so that a parser that starts a long row again takes linear time in all. */
  async extend(): Promise<void> {
    const wanted = Math.min(2 * this.text.length, MAX_ROW_CHARACTERS);
    do {
      const next = await this.chunks.next();
      this.isLast = next.done === true;
      this.append(this.decode(next.done ? Buffer.alloc(0) : next.value));
    } while (!this.isLast && this.text.length <= wanted);
  }

  drop(characters: number): void {
    this.line += lineBreaksIn(this.text.slice(0, characters));
    this.text = this.text.slice(characters);
  }

  get place(): string {
    return `${this.file.name}, line ${this.line}`;
  }

  fault(sentence: string, line = this.line): InputError {
    return new InputError(`${this.file.name}, line ${line}: ${sentence}`);
  }

  private append(decoded: string): void {
    let text = this.returns + decoded;
    // The next chunk may begin with the \n of a \r\n.
    this.returns = this.isLast ? '' : (/\r{1,2}$/.exec(text.slice(-2))?.[0] ?? '');
    text = text.slice(0, text.length - this.returns.length);
    if (text.includes('\0')) {
      const line = this.lastLine + lineBreaksIn(text.split('\0', 1)[0]);
      throw new InputError(
        `${this.file.name} is neither text nor Parquet: line ${line} holds a zero byte. ` +
          'Save it as JSON Lines or CSV, in UTF-8.',
      );
    }
    if (this.text.length + text.length > MAX_ROW_CHARACTERS) {
      const limit = mebibytes(MAX_ROW_CHARACTERS);
      throw this.fault(`the row is longer than ${limit}, which is the limit. Is it never closed?`);
    }
    this.text += text.includes('\r') ? text.replace(/\r\r?\n|\r/g, '\n') : text;
  }

  private decode(chunk: Buffer): string {
    // The bytes are judged as UTF-8 or not, so they must not end inside a character.
    const joined = this.heldBack.length > 0 ? Buffer.concat([this.heldBack, chunk]) : chunk;
    const end = this.isLast ? joined.length : joined.findLastIndex((byte) => byte < 0x80) + 1;
    const bytes = joined.subarray(0, end);
    this.heldBack = joined.subarray(end);
    if (!this.decoder) {
      if (isAscii(bytes) && !bytes.includes(0)) return bytes.toString('latin1');
      this.file.encoding = encodingOf(bytes);
      this.decoder = new TextDecoder(this.file.encoding);
    }
    this.requireOneEncoding(bytes);
    // Outside a stream, some Node releases decode Windows-1252 as Latin-1.
    return this.decoder.decode(bytes, { stream: true });
  }

  /** A line that was saved in the other encoding would be garbled in silence. */
  private requireOneEncoding(bytes: Buffer): void {
    const expectsUtf8 = this.file.encoding === 'UTF-8';
    const fits = (part: Buffer): boolean => isAscii(part) || isUtf8(part) === expectsUtf8;
    if (this.file.encoding?.startsWith('UTF-16') || (expectsUtf8 && fits(bytes))) return;
    const lines = bytes.toString('latin1').split('\n');
    const index = lines.findIndex((line) => !fits(Buffer.from(line, 'latin1')));
    if (index < 0) return;
    const sentence = expectsUtf8
      ? 'a byte is not UTF-8, unlike the rest. Retype or remove it.'
      : 'the text is UTF-8 here, but not everywhere. Save the whole file in UTF-8.';
    throw this.fault(sentence, this.lastLine + index);
  }

  private get lastLine(): number {
    return this.line + lineBreaksIn(this.text);
  }
}

/** Not chardet's first choice, which for English in UTF-8 with a symbol or two is often Windows-1252. */
function encodingOf(bytes: Buffer): Encoding {
  const start = bytes.findIndex((byte) => byte === 0 || byte >= 0x80);
  const sample = bytes.subarray(Math.max(0, start - SAMPLE_BYTES), start + SAMPLE_BYTES);
  const likely = analyse(sample).filter(({ confidence }) => confidence >= MIN_CONFIDENCE);
  return UNICODE.find((encoding) => likely.some(({ name }) => name === encoding)) ?? 'Windows-1252';
}

function lineBreaksIn(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
