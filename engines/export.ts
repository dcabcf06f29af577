/** Writes a trained policy for other programs: as an adapter for PEFT and vLLM, or as a whole model. */
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { copyFile, mkdir, rename, rm, rmdir, writeFile } from 'node:fs/promises';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import * as z from 'zod';
import { codeOf, InputError } from '../system/errors.js';
import type { AdapterShape, Projection } from '../methods/adapter.js';
import type { OnProgress } from '../system/progress.js';
import type { PinnedModel } from '../spec/pins.js';
import { readFloats } from './adapter-files.js';
import type { AdapterFile } from './engine.js';
import { isFloatType } from './float-types.js';
import { filesIn, settingsFiles } from './hub/files.js';
import { fetchModel } from './hub/index.js';
import { removeLocalPaths } from './local-paths.js';
import { requireModelJson } from './model-files.js';
import { tensorName } from './peft-adapter.js';
import {
  listModelTensors,
  readTensor,
  valueCount,
  writeSafetensors,
  type StoredTensor,
  type TensorToWrite,
} from './safetensors.js';
import { writeRoundedToNf4 } from './torch/nf4.js';

export interface ExportRequest {
  model: PinnedModel;
  adapter: AdapterFile;
  /** The adapter learned on the base's 4-bit weights, so those are what it is merged into. */
  isOnNf4?: boolean;
  /** A folder that is new or empty. It gets all of its files or none. */
  out: string;
  onProgress?: OnProgress;
  /** Adds files of the caller's own. */
  addFiles?: (folder: string) => Promise<void>;
}

/** These store each projection as [inputs, outputs]. */
const TRANSPOSED_ARCHITECTURES = ['gpt2', 'openai-gpt'];

/** Each matrix is read when it is needed. */
interface AdapterMatrices {
  projection: Projection;
  a: () => Float32Array;
  b: () => Float32Array;
}

function matricesOf({ projections, rank, file }: AdapterFile): AdapterMatrices[] {
  let end = 0;
  const next = (count: number): (() => Float32Array) => {
    const start = end;
    end += count;
    return () => readFloats(file, start, count);
  };
  return projections.map((projection) => ({
    projection,
    a: next(rank * projection.inputs),
    b: next(projection.outputs * rank),
  }));
}

/** Reads none of the model's files. */
export function exportAdapter({ model, adapter, out, addFiles }: ExportRequest): Promise<void> {
  const { rank, scale, projections } = adapter;
  const tensors = matricesOf(adapter).flatMap(({ projection, a, b }): TensorToWrite[] => {
    return [
      { name: tensorName(projection, 'A'), dtype: 'F32', shape: [rank, projection.inputs], values: a },
      { name: tensorName(projection, 'B'), dtype: 'F32', shape: [projection.outputs, rank], values: b },
    ];
  });
  return fillFolder(out, async (folder) => {
    writeSafetensors(join(folder, 'adapter_model.safetensors'), tensors);
    await writeJson(join(folder, 'adapter_config.json'), {
      peft_type: 'LORA',
      task_type: 'CAUSAL_LM',
      base_model_name_or_path: isAbsolute(model.name) ? null : model.name,
      revision: isAbsolute(model.name) ? null : model.revision,
      r: rank,
      lora_alpha: scale * rank,
      lora_dropout: 0,
      bias: 'none',
      inference_mode: true,
      // Whole names, because a vision tower has projections of the same short names.
      target_modules: projections.map(({ name }) => name),
    });
    await addFiles?.(folder);
  });
}

/**
 * Holds one tensor in memory at a time. Changed weights are written in float32:
 * what training adds is often below the resolution of bfloat16, and would be rounded away.
 */
export function exportMerged(request: ExportRequest): Promise<void> {
  const { model, adapter, isOnNf4, out, onProgress, addFiles } = request;
  return fillFolder(out, async (folder) => {
    const base = await fetchModel(model, { kind: 'policy', engine: 'torch', onProgress });
    const { torch_dtype, ...config } = requireModelJson(base, 'config.json', z.looseObject({}));
    if (config.quantization_config) {
      throw new InputError(
        `${model.name} is quantised, so nothing can be added to it. Export without --merge.`,
      );
    }
    const transposed = TRANSPOSED_ARCHITECTURES.includes(String(config.model_type));
    // Beside the export, since TMPDIR may have no room for a model.
    const rounded = join(folder, 'rounded');
    if (isOnNf4) await writeRoundedToNf4(base, rounded);
    const stored = [...listModelTensors(isOnNf4 ? rounded : base).values()];
    writeSafetensors(join(folder, 'model.safetensors'), mergedTensors(stored, adapter, transposed));
    await rm(rounded, { recursive: true, force: true });
    await copySettings(base, folder, ['config.json']);
    await writeJson(join(folder, 'config.json'), { ...config, dtype: 'float32', torch_dtype: 'float32' });
    await addFiles?.(folder);
  });
}

/** The model's tokenizer and processor, without the files that would make `folder` pass for a whole model. */
export async function copyTokenizer(model: PinnedModel, folder: string): Promise<void> {
  const base = await fetchModel(model, { kind: 'policy', engine: 'torch', weights: false });
  await copySettings(base, folder, ['config.json', 'generation_config.json']);
}

async function copySettings(base: string, folder: string, except: string[]): Promise<void> {
  for (const name of settingsFiles(filesIn(base)).filter((file) => !except.includes(file))) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await copyFile(join(base, name), join(folder, name));
  }
}

function mergedTensors(stored: StoredTensor[], adapter: AdapterFile, transposed: boolean): TensorToWrite[] {
  const changes = new Map(matricesOf(adapter).map((change) => [weightOf(change, stored), change]));
  return stored.flatMap((tensor): TensorToWrite[] => {
    const { name, dtype, shape } = tensor;
    // The rest are masks and positions, which transformers makes for itself.
    if (!isFloatType(dtype)) return [];
    const change = changes.get(tensor);
    if (!change) return [{ name, dtype, shape, values: () => readTensor(tensor) }];
    const values = (): Float32Array => addProduct(readTensor(tensor), change, adapter, transposed);
    return [{ name, dtype: 'F32', shape, values }];
  });
}

/** A file may give the path to the layers differently from transformers, as those of GPT-2 and Gemma 3 do. */
function weightOf({ projection }: AdapterMatrices, stored: StoredTensor[]): StoredTensor {
  const wanted = `${projection.name}.weight`;
  const fromLayer = (name: string): string | undefined => /\w+\.\d+\..*/.exec(name)?.[0];
  const weight =
    stored.find(({ name }) => name === wanted) ??
    stored.find(
      ({ name }) => !/vision|visual/.test(name) && fromLayer(name) === (fromLayer(wanted) ?? wanted),
    );
  if (weight && valueCount(weight.shape) === projection.inputs * projection.outputs) return weight;
  throw new InputError(`The model's files have no ${wanted} that fits this adapter. Export without --merge.`);
}

/** W += scale·B·A, in place. */
function addProduct(
  weight: Float32Array,
  matrices: AdapterMatrices,
  { rank, scale }: AdapterShape,
  transposed: boolean,
): Float32Array {
  const { inputs, outputs } = matrices.projection;
  const [a, b] = [matrices.a(), matrices.b()];
  const [outputStride, inputStride] = transposed ? [1, outputs] : [inputs, 1];
  const row = new Float64Array(inputs);
  for (let output = 0; output < outputs; output++) {
    row.fill(0);
    for (let r = 0; r < rank; r++) {
      const factor = scale * b[output * rank + r];
      for (let input = 0; input < inputs; input++) row[input] += factor * a[r * inputs + input];
    }
    for (let input = 0; input < inputs; input++)
      weight[output * outputStride + input * inputStride] += row[input];
  }
  return weight;
}

export async function fillFolder<T>(out: string, fill: (folder: string) => Promise<T>): Promise<T> {
  const target = resolve(out);
  if (existsSync(target) && (!statSync(target).isDirectory() || readdirSync(target).length > 0)) {
    throw new InputError(`${out} already exists. Choose a new or empty folder.`);
  }
  const aside = join(dirname(target), `.export-${randomUUID()}`);
  try {
    await mkdir(aside, { recursive: true });
    const result = await fill(aside);
    await removeLocalPaths(aside);
    if (existsSync(target)) await rmdir(target);
    await rename(aside, target);
    return result;
  } catch (error) {
    await rm(aside, { recursive: true, force: true }).catch(() => undefined);
    if (codeOf(error) === undefined) throw error;
    throw new InputError(
      `${out} could not be written (${codeOf(error)}). Choose another folder, with room for it.`,
    );
  }
}

function writeJson(file: string, content: object): Promise<void> {
  return writeFile(file, `${JSON.stringify(content, null, 2)}\n`);
}
