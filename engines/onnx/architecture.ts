/** What config.json says about a model's shape. Llama, Qwen2 and Qwen3 are one design with a few switches. */
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import type { Projection } from '../../methods/adapter.js';
import { requireModelJson } from '../model-files.js';
import { ROPE_TYPES, ropeFrequencies, ropeSchema, type Rope } from './rope.js';

export interface Architecture {
  name: string;
  layers: number;
  hidden: number;
  intermediate: number;
  heads: number;
  /** Each serves `heads ÷ keyHeads` query heads. */
  keyHeads: number;
  headSize: number;
  vocabulary: number;
  context: number;
  epsilon: number;
  /** Radians per position, for each pair of a head's channels. */
  frequencies: Float32Array;
  /** Whether the embedding is also the output matrix, unless the weights have one of their own. */
  tied: boolean;
  /** Whether each head's queries and keys are normalised, as in Qwen3. */
  headNorm: boolean;
  biased: Record<Linear, boolean>;
}

/** A layer's matrix products. Projections that read the same input are stacked into one. */
export const LINEARS = ['qkv', 'out', 'gateUp', 'down'] as const;
export type Linear = (typeof LINEARS)[number];

const NAMES = ['llama', 'qwen2', 'qwen3'];
const QWEN3_HEAD_SIZE = 128;

const count = z.int().positive();
const configSchema = z.object({
  num_hidden_layers: count.max(1024),
  hidden_size: count,
  intermediate_size: count,
  num_attention_heads: count,
  num_key_value_heads: count.nullish(),
  head_dim: count.max(4096).nullish(),
  vocab_size: count,
  max_position_embeddings: count,
  rms_norm_eps: z.number().positive().default(1e-6),
  hidden_act: z.string().default('silu'),
  tie_word_embeddings: z.boolean().default(false),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  use_sliding_window: z.boolean().nullish(),
  sliding_window: z.number().nullish(),
  attention_chunk_size: z.number().nullish(),
  layer_types: z.array(z.string()).nullish(),
  per_layer_config: z.looseObject({}).nullish(),
  is_causal: z.boolean().nullish(),
  quantization_config: z.unknown().optional(),
  transformers_weights: z.string().nullish(),
  partial_rotary_factor: z.number().nullish(),
  original_max_position_embeddings: count.nullish(),
  rope_theta: z.number().positive().default(10_000),
  rope_scaling: ropeSchema.nullish(),
  rope_parameters: ropeSchema.nullish(),
});
type Config = z.output<typeof configSchema>;

export function readArchitecture(folder: string): Architecture {
  const name = readName(folder);
  const config = requireModelJson(folder, 'config.json', configSchema);
  const feature = unsupportedFeature(name, config);
  if (feature) {
    throw new InputError(
      `The model in ${folder} has ${feature}, which the onnx engine lacks. Use \`engine: torch\`.`,
    );
  }
  const heads = config.num_attention_heads;
  const headSize = config.head_dim ?? (name === 'qwen3' ? QWEN3_HEAD_SIZE : config.hidden_size / heads);
  const keyHeads = config.num_key_value_heads ?? heads;
  if (heads % keyHeads !== 0 || headSize % 2 !== 0) {
    throw new InputError(
      `The attention heads of the model in ${folder} do not divide evenly. Check its config.json.`,
    );
  }
  const mlpBias = name === 'llama' && config.mlp_bias;
  return {
    name,
    layers: config.num_hidden_layers,
    hidden: config.hidden_size,
    intermediate: config.intermediate_size,
    heads,
    keyHeads,
    headSize,
    vocabulary: config.vocab_size,
    context: config.max_position_embeddings,
    epsilon: config.rms_norm_eps,
    frequencies: ropeFrequencies(headSize, ropeOf(config)),
    tied: config.tie_word_embeddings,
    headNorm: name === 'qwen3',
    biased: {
      qkv: name === 'qwen2' || config.attention_bias,
      out: name !== 'qwen2' && config.attention_bias,
      gateUp: mlpBias,
      down: mlpBias,
    },
  };
}

function readName(folder: string): string {
  const schema = z.object({ model_type: z.string().default('unknown') });
  const name = requireModelJson(folder, 'config.json', schema).model_type;
  if (NAMES.includes(name)) return name;
  throw new InputError(
    `The model in ${folder} is of type ${name}, and the onnx engine runs only Llama, Qwen2 and Qwen3. ` +
      'Choose one of those, or use `engine: torch`.',
  );
}

/** Each setting may stand in two places, and this is transformers' order of them. */
function ropeOf(config: Config): Rope {
  const stated = [config.rope_scaling, config.rope_parameters].find(
    (each) => Object.keys(each ?? {}).length > 0,
  );
  return {
    type: stated?.rope_type ?? stated?.type ?? 'default',
    theta: stated?.rope_theta ?? config.rope_theta,
    factor: stated?.factor ?? 1,
    lowTurns: stated?.low_freq_factor ?? 1,
    highTurns: stated?.high_freq_factor ?? 4,
    originalContext:
      config.original_max_position_embeddings ??
      stated?.original_max_position_embeddings ??
      config.max_position_embeddings,
  };
}

function unsupportedFeature(name: string, config: Config): string | undefined {
  const { type } = ropeOf(config);
  const ropes = [config, config.rope_scaling, config.rope_parameters];
  // Qwen's window counts only with its switch. Llama has no switch, and transformers' cache slides by its window.
  const window = (name === 'llama' && config.sliding_window) || Infinity;
  const features: [unknown, string][] = [
    [!ROPE_TYPES.includes(type), `${type} rope scaling`],
    [ropes.some((each) => (each?.partial_rotary_factor ?? 1) !== 1), 'a partial_rotary_factor'],
    [ropes.some((each) => each && 'full_attention' in each), 'a rope for each type of layer'],
    [config.hidden_act !== 'silu', `the activation ${config.hidden_act}`],
    [config.use_sliding_window || window < config.max_position_embeddings, 'sliding-window attention'],
    [config.attention_chunk_size, 'chunked attention'],
    [config.layer_types?.some((each) => each !== 'full_attention'), 'layer_types other than full_attention'],
    [config.is_causal === false, 'attention that is not causal'],
    [Object.keys(config.per_layer_config ?? {}).length > 0, 'a per_layer_config'],
    [config.quantization_config, 'quantised weights'],
    [config.transformers_weights, 'transformers_weights'],
  ];
  return features.find(([isPresent]) => isPresent)?.[1];
}

/** The projections of one layer, in the order in which each linear stacks them. */
export function stackedProjections(architecture: Architecture, layer: number): Record<Linear, Projection[]> {
  const { hidden, intermediate, heads, keyHeads, headSize } = architecture;
  const projection = (name: string, inputs: number, outputs: number): Projection => ({
    name: `model.layers.${layer}.${name}_proj`,
    inputs,
    outputs,
  });
  return {
    qkv: [
      projection('self_attn.q', hidden, heads * headSize),
      projection('self_attn.k', hidden, keyHeads * headSize),
      projection('self_attn.v', hidden, keyHeads * headSize),
    ],
    out: [projection('self_attn.o', heads * headSize, hidden)],
    gateUp: [projection('mlp.gate', hidden, intermediate), projection('mlp.up', hidden, intermediate)],
    down: [projection('mlp.down', intermediate, hidden)],
  };
}

export function stackedOutputs(projections: Projection[]): number {
  return projections.reduce((sum, { outputs }) => sum + outputs, 0);
}

export function eachLayer<T>({ layers }: Architecture, make: (layer: number) => T): T[] {
  return Array.from({ length: layers }, (_, layer) => make(layer));
}

export function allProjections(architecture: Architecture): Projection[] {
  return eachLayer(architecture, (layer) => Object.values(stackedProjections(architecture, layer))).flat(2);
}

export function parameterCount(architecture: Architecture): number {
  const { layers, hidden, headSize, vocabulary, tied, headNorm, biased } = architecture;
  const stacks = stackedProjections(architecture, 0);
  let perLayer = 2 * hidden + (headNorm ? 2 * headSize : 0);
  for (const linear of LINEARS) {
    perLayer += stackedOutputs(stacks[linear]) * (stacks[linear][0].inputs + (biased[linear] ? 1 : 0));
  }
  return layers * perLayer + hidden + (tied ? 1 : 2) * vocabulary * hidden;
}
