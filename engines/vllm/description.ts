/** What a model needs on vLLM, estimated from its configuration alone, so that `plan` starts no server. */
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import type { Placement } from '../../spec/placement.js';
import { UNKNOWN_CONTEXT, type ModelDescription } from '../engine.js';
import { requireModelJson } from '../model-files.js';
import { contextLimitOf, CPU_CACHE_GIBIBYTES } from './command.js';

const BFLOAT16_BYTES = 2;
/** Assumed, for a GPU: activations, CUDA graphs and adapters. */
const WORKING_BYTES = 2e9;
/** Assumed, for a GPU: CUDA's context and graphs, which sleep does not free. */
const ASLEEP_BYTES = 1.5e9;
/** Its Python processes. */
const PROCESS_BYTES = 2.5e9;

const size = z.int().positive().optional().catch(undefined);
/** GPT-2 and its like have names of their own. */
const shapeSchema = z.object({
  max_position_embeddings: size,
  n_positions: size,
  vocab_size: size,
  hidden_size: size,
  n_embd: size,
  num_hidden_layers: size,
  n_layer: size,
  num_attention_heads: size,
  n_head: size,
  num_key_value_heads: size,
  head_dim: size,
  intermediate_size: size,
  moe_intermediate_size: size,
  num_experts: size,
  num_local_experts: size,
});
type Shape = z.output<typeof shapeSchema>;
type Heads = NonNullable<ModelDescription['heads']>;
const configSchema = shapeSchema.extend({
  model_type: z.string(),
  tie_word_embeddings: z.boolean().nullish(),
  text_config: shapeSchema.nullish(),
  vision_config: z.unknown().optional(),
});

export function describeOnVllm(folder: string, settings: Placement['vllm']): ModelDescription {
  const config = requireModelJson(folder, 'config.json', configSchema);
  const shape = config.text_config ?? config;
  const parts = settings?.tensorParallel ?? 1;
  const query = shape.num_attention_heads ?? shape.n_head;
  const heads = query === undefined ? undefined : { query, key: shape.num_key_value_heads ?? query };
  if (heads) requireDivisible(heads, parts);
  const { parameters, cachedPerToken } = countValues(shape, config.tie_word_embeddings ?? true, parts);
  const ownContext = shape.max_position_embeddings ?? shape.n_positions ?? UNKNOWN_CONTEXT;
  return {
    architecture: config.model_type,
    parameters,
    context: Math.min(ownContext, contextLimitOf(settings) ?? Infinity),
    projections: [],
    heads,
    abilities: config.vision_config ? ['adapters', 'images'] : ['adapters'],
    whyNot: { confidence: 'Remove its `sampler`, so that the engine that trains it samples too.' },
    memory: {
      loaded: BFLOAT16_BYTES * parameters,
      perSampledToken: BFLOAT16_BYTES * cachedPerToken,
      perTrainedToken: 0,
    },
  };
}

/** Bytes for each device of a replica. */
export interface VllmMemory {
  /** The least that it needs of its device while it samples. It fills what else is free with its cache. */
  awake: number;
  /** What it keeps of its device while another model runs there. */
  asleep: number;
  /** What it takes of the host's memory besides. */
  host: number;
}

/** `tokens` is the length of the longest rollout with its prompt, which the cache must be able to hold. */
export function vllmMemory(
  { memory }: ModelDescription,
  use: { device: string; tokens: number; fullWeights: boolean; tensorParallel?: number },
): VllmMemory {
  const { device, tokens, fullWeights, tensorParallel = 1 } = use;
  const weights = memory.loaded / tensorParallel;
  if (device === 'cpu') {
    const bytes = PROCESS_BYTES + weights + CPU_CACHE_GIBIBYTES * 2 ** 30;
    return { awake: bytes, asleep: bytes, host: 0 };
  }
  return {
    awake: WORKING_BYTES + weights + (memory.perSampledToken * tokens) / tensorParallel,
    asleep: ASLEEP_BYTES,
    host: PROCESS_BYTES + (fullWeights ? 0 : weights),
  };
}

/** Each part gets whole heads. Where there are fewer key heads than parts, several parts have a copy of one. */
export function tensorParallelsOf({ query, key }: Heads): number[] {
  const counts = Array.from({ length: query }, (_, at) => at + 1);
  return counts.filter((count) => query % count === 0 && (key % count === 0 || count % key === 0));
}

function requireDivisible(heads: Heads, parts: number): void {
  const possible = tensorParallelsOf(heads);
  if (possible.includes(parts)) return;
  throw new InputError(
    `\`vllm.tensorParallel\` is ${parts}, but the model's ${heads.query} attention heads and ${heads.key} key heads ` +
      `cannot be shared evenly among ${parts} devices. Set it to one of ${possible.join(', ')}.`,
  );
}

/** Of a decoder with gated MLPs. Norms, biases and any vision tower are left out. */
function countValues(
  shape: Shape,
  isTied: boolean,
  parts: number,
): { parameters: number; cachedPerToken: number } {
  const hidden = shape.hidden_size ?? shape.n_embd ?? 0;
  const layers = shape.num_hidden_layers ?? shape.n_layer ?? 0;
  const heads = shape.num_attention_heads ?? shape.n_head ?? 1;
  const headSize = shape.head_dim ?? hidden / heads;
  const keyWidth = (shape.num_key_value_heads ?? heads) * headSize;
  const intermediate = shape.moe_intermediate_size ?? shape.intermediate_size;

  const attention = 2 * hidden * (heads * headSize + keyWidth);
  const mlp = intermediate === undefined ? 8 * hidden ** 2 : 3 * hidden * intermediate;
  const experts = shape.num_experts ?? shape.num_local_experts ?? 1;
  const embeddings = (isTied ? 1 : 2) * (shape.vocab_size ?? 0) * hidden;
  return {
    parameters: Math.round(embeddings + layers * (attention + experts * mlp)),
    cachedPerToken: Math.round(2 * layers * Math.max(keyWidth, parts * headSize)),
  };
}
