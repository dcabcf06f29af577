/** Rotary position angles. They are rounded to float32 where transformers rounds, which shows at late positions. */
import * as z from 'zod';
import type { Tensor } from './runtime.js';

export const ROPE_TYPES = ['default', 'linear', 'llama3'];

/** `rope_scaling`, or `rope_parameters` as transformers 5 calls it. */
export const ropeSchema = z
  .looseObject({
    rope_type: z.string(),
    type: z.string(),
    rope_theta: z.number().positive(),
    factor: z.number().positive(),
    low_freq_factor: z.number(),
    high_freq_factor: z.number(),
    original_max_position_embeddings: z.number(),
    partial_rotary_factor: z.number().nullable(),
  })
  .partial();

export interface Rope {
  type: string;
  theta: number;
  factor: number;
  /** For Llama 3: the turns over the original context between which a rotation is blended. */
  lowTurns: number;
  highTurns: number;
  originalContext: number;
}

export function ropeFrequencies(headSize: number, rope: Rope): Float32Array {
  return Float32Array.from({ length: headSize / 2 }, (_, pair) => {
    const frequency = 1 / Math.fround(rope.theta ** ((2 * pair) / headSize));
    if (rope.type === 'llama3') return llama3Frequency(frequency, rope);
    return rope.type === 'linear' ? frequency / rope.factor : frequency;
  });
}

/** Slow rotations are stretched by `factor`, fast ones are kept, and those between are blended. */
function llama3Frequency(frequency: number, rope: Rope): number {
  const turns = (rope.originalContext * frequency) / (2 * Math.PI);
  const blend = (turns - rope.lowTurns) / (rope.highTurns - rope.lowTurns);
  const kept = Math.min(Math.max(blend, 0), 1);
  return frequency * (kept + (1 - kept) / rope.factor);
}

/** Each is [tokens, 1, headSize / 2]. */
export function rotations(frequencies: Float32Array, positions: number[]): Record<'cos' | 'sin', Tensor> {
  const pairs = frequencies.length;
  const angles = new Float32Array(positions.length * pairs);
  for (let i = 0; i < angles.length; i++)
    angles[i] = positions[Math.floor(i / pairs)] * frequencies[i % pairs];
  const dims = [positions.length, 1, pairs];
  return { cos: { data: angles.map(Math.cos), dims }, sin: { data: angles.map(Math.sin), dims } };
}
