/** Embeds texts with a sentence encoder in ONNX form, by mean pooling, as sentence-transformers does. */
import { join } from 'node:path';
import * as z from 'zod';
import { InputError, NonRetryableError, messageOf } from '../../system/errors.js';
import type { Embedding, EmbedRequest, Encoder } from '../engine.js';
import { ENCODER_GRAPHS, filesIn } from '../hub/files.js';
import { readModelJson, requireModelJson } from '../model-files.js';
import { loadTokenizer, type ModelTokenizer } from '../tokenizer.js';
import { openSession, type Session } from './runtime.js';

/** What all-MiniLM-L6-v2 reads in sentence-transformers. Its ONNX copy does not say so. */
const DEFAULT_WINDOW = 256;
/** A first guess, for English. */
const CHARACTERS_PER_TOKEN = 4;
/** The most that a cut can change: WordPiece splits words of up to 100 characters. */
const CUT_TOKENS = 100;
const TOKEN_OUTPUTS = ['last_hidden_state', 'token_embeddings'];

export interface EncoderOptions {
  device: string;
  /** Called after each run of the model. */
  onActivity?: () => void;
}

export function createOnnxEncoder(folder: string, { device, onActivity }: EncoderOptions): Encoder {
  const tokenizer = loadTokenizer(folder);
  const { before, after } = specialTokensOf(tokenizer);
  const room = windowOf(folder) - before.length - after.length;
  let session: Session | undefined;

  /** Each chunk runs alone and unpadded, so that no text's vector depends on the others in the request. */
  async function embedText(text: string, longText: EmbedRequest['longText']): Promise<Embedding> {
    session ??= await openEncoder(folder, device);
    const ids =
      longText === 'head'
        ? openingIds(tokenizer, text, room)
        : tokenizer.encode(text, { specialTokens: false });
    const read = longText === 'head' ? ids.subarray(0, room) : ids;
    const states: Float32Array[] = [];
    for (let start = 0; start === 0 || start < read.length; start += room) {
      states.push(
        ...(await tokenStates(session, [...before, ...read.subarray(start, start + room), ...after])),
      );
      onActivity?.();
    }
    return { vector: meanOf(states), truncated: read.length < ids.length };
  }

  return {
    async embed({ texts, longText }) {
      const embeddings: Embedding[] = [];
      for (const text of texts) embeddings.push(await embedText(text, longText));
      return embeddings;
    },
  };
}

/**
 * The ids of all of a short text, or of an opening that is well over `count` tokens long. Its first `count` are those
 * of the whole text, since a cut changes only the tokens beside it.
 */
function openingIds(tokenizer: ModelTokenizer, text: string, count: number): Int32Array {
  for (let length = CHARACTERS_PER_TOKEN * (count + CUT_TOKENS); ; length *= 2) {
    const ids = tokenizer.encode(text.slice(0, length), { specialTokens: false });
    if (length >= text.length || ids.length >= count + CUT_TOKENS) return ids;
  }
}

/** The most tokens in one run, special ones included. */
function windowOf(folder: string): number {
  const length = z.int().min(8).nullish();
  const stated = readModelJson(folder, 'sentence_bert_config.json', z.object({ max_seq_length: length }));
  const config = requireModelJson(folder, 'config.json', z.object({ max_position_embeddings: length }));
  return Math.min(stated?.max_seq_length ?? DEFAULT_WINDOW, config.max_position_embeddings ?? Infinity);
}

/** What the tokenizer puts around a text, such as [CLS] and [SEP]. */
function specialTokensOf(tokenizer: ModelTokenizer): { before: Int32Array; after: Int32Array } {
  const bare = tokenizer.encode('a', { specialTokens: false });
  const wrapped = tokenizer.encode('a', { specialTokens: true });
  const start = wrapped.indexOf(bare[0]);
  return { before: wrapped.subarray(0, start), after: wrapped.subarray(start + bare.length) };
}

async function openEncoder(folder: string, device: string): Promise<Session> {
  const file = join(folder, ENCODER_GRAPHS.find(filesIn(folder)) ?? ENCODER_GRAPHS[0]);
  try {
    return await openSession(file, device);
  } catch (error) {
    if (error instanceof NonRetryableError) throw error;
    throw new InputError(`Cannot load ${file} (${messageOf(error).trim()}). Download or export it again.`);
  }
}

/** The last layer's vector for each token. */
async function tokenStates(session: Session, ids: number[]): Promise<Float32Array[]> {
  const dims = [1, ids.length];
  const outputs = await session.run({
    input_ids: { data: BigInt64Array.from(ids, BigInt), dims },
    attention_mask: { data: new BigInt64Array(ids.length).fill(1n), dims },
    token_type_ids: { data: new BigInt64Array(ids.length), dims },
  });
  const name = TOKEN_OUTPUTS.find((output) => output in outputs);
  if (name === undefined) {
    throw new InputError(
      `The encoder has no output ${TOKEN_OUTPUTS.join(' or ')}. Name one exported for feature extraction.`,
    );
  }
  const { data, dims: shape } = outputs[name]; // [1, tokens, width]
  return ids.map((_, token) => data.subarray(token * shape[2], (token + 1) * shape[2]));
}

function meanOf(vectors: Float32Array[]): Float32Array {
  const sums = new Float64Array(vectors[0].length);
  for (const vector of vectors) for (let i = 0; i < sums.length; i++) sums[i] += vector[i];
  return Float32Array.from(sums, (sum) => sum / vectors.length);
}
