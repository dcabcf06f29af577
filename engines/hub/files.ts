/** Which of a model's files an engine reads. A repository often holds several copies of its weights. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import type { Placement } from '../../spec/placement.js';

export interface ModelUse {
  kind: 'policy' | 'encoder';
  engine: Placement['engine'];
}

/** Whether the model has a file, given its path inside the repository or folder. */
export type HasFile = (path: string) => boolean;

export const TOOL_TEMPLATE = 'additional_chat_templates/tool_use.jinja';

const SETTINGS = [
  'config.json',
  'generation_config.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'added_tokens.json',
  'chat_template.jinja',
  'chat_template.json',
  TOOL_TEMPLATE,
  'preprocessor_config.json',
  'processor_config.json',
  'video_preprocessor_config.json',
  'sentence_bert_config.json',
];
const OLDER_TOKENIZERS = ['tokenizer.model', 'vocab.json', 'merges.txt', 'vocab.txt'];
const SAFETENSORS = ['model.safetensors', 'model.safetensors.index.json'];
const PICKLES = ['pytorch_model.bin', 'pytorch_model.bin.index.json'];
export const ENCODER_GRAPHS = ['onnx/model.onnx', 'model.onnx'];

const shardIndex = z.object({ weight_map: z.record(z.string(), z.string().regex(/^\w[\w.-]*$/)) });

export function filesIn(folder: string): HasFile {
  return (path) => existsSync(join(folder, path));
}

/** The configuration and the tokenizer: everything but the weights. */
export function settingsFiles(has: HasFile): string[] {
  return [...SETTINGS, ...(has('tokenizer.json') ? ['tokenizer.json'] : OLDER_TOKENIZERS)].filter(has);
}

/** All that `describe` and `render` read. */
export function smallFiles(has: HasFile, use: ModelUse): string[] {
  const entry = weightEntries(use).find(has);
  return [...settingsFiles(has), ...(entry?.endsWith('.json') ? [entry] : [])];
}

/** `folder` already holds the small files, whose index names the shards. */
export function weightFiles(has: HasFile, use: ModelUse, folder: string): string[] {
  const entry = weightEntries(use).find(has);
  if (entry === undefined) return [];
  if (entry.endsWith('.json')) return shardsOf(join(folder, entry));
  return [entry, `${entry}_data`].filter(has);
}

/** Why the engine cannot use a model with these files, as the end of a sentence about it. */
export function shortcoming(has: HasFile, use: ModelUse): string | undefined {
  if (!has('config.json')) {
    return 'has no config.json. Name a whole model in the format of transformers, not an adapter or a GGUF file.';
  }
  if (!weightEntries(use).some(has)) {
    if (use.kind === 'encoder') {
      return 'has no onnx/model.onnx. Name an encoder in ONNX form, such as Xenova/all-MiniLM-L6-v2.';
    }
    const fix = PICKLES.some(has) ? 'Set engine: torch to read its .bin files.' : 'Name one that has.';
    return `has no weights in model.safetensors. ${fix}`;
  }
  if (has('tokenizer.json') || (use.engine === 'torch' && OLDER_TOKENIZERS.some(has))) return undefined;
  return 'has no tokenizer.json. Save its tokenizer with transformers, which writes one.';
}

/** Whether a folder holds the whole model, every shard included. */
export function isWhole(folder: string, use: ModelUse): boolean {
  const has = filesIn(folder);
  return shortcoming(has, use) === undefined && weightFiles(has, use, folder).every(has);
}

/** The files that hold or list the weights, in order of preference. */
function weightEntries({ kind, engine }: ModelUse): string[] {
  if (kind === 'encoder') return ENCODER_GRAPHS;
  return engine === 'torch' ? [...SAFETENSORS, ...PICKLES] : SAFETENSORS;
}

function shardsOf(indexFile: string): string[] {
  try {
    const index = shardIndex.parse(JSON.parse(readFileSync(indexFile, 'utf8')));
    return [...new Set(Object.values(index.weight_map))].sort();
  } catch {
    throw new InputError(`${indexFile} does not list the model's shards. Download or save the model again.`);
  }
}
