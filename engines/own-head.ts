/**
 * A model may say that its head is tied to its embedding and yet store a head that differs, as after a merge.
 * transformers then uses the stored head.
 */
import * as z from 'zod';
import { InputError } from '../system/errors.js';
import { isWhole } from './hub/files.js';
import { readModelJson } from './model-files.js';
import { listModelTensors, readRange, type StoredTensor } from './safetensors.js';

export const HEAD = 'lm_head.weight';
export const EMBEDDING = 'model.embed_tokens.weight';

const BYTES_PER_PIECE = 2 ** 24;

export function hasOwnHead(tensors: Map<string, StoredTensor>): boolean {
  const [head, embedding] = [tensors.get(HEAD), tensors.get(EMBEDDING)];
  if (!head || !embedding) return false;
  if (head.byteLength !== embedding.byteLength) return true;
  for (let start = 0; start < head.byteLength; start += BYTES_PER_PIECE) {
    const piece = ({ file, offset, byteLength }: StoredTensor): Buffer =>
      readRange(file, offset + start, Math.min(BYTES_PER_PIECE, byteLength - start));
    if (!piece(head).equals(piece(embedding))) return true;
  }
  return false;
}

/** For vLLM, which believes config.json. */
export function requireTiedAsStated(folder: string): void {
  const config = readModelJson(folder, 'config.json', z.looseObject({}));
  const hasSafetensors = isWhole(folder, { kind: 'policy', engine: 'vllm' });
  if (!config?.tie_word_embeddings || !hasSafetensors || !hasOwnHead(listModelTensors(folder))) return;
  throw new InputError(
    `The model in ${folder} stores a head that differs from its embedding, and vLLM would ignore it. ` +
      'Set tie_word_embeddings to false in its config.json.',
  );
}
