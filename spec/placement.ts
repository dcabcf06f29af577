/** Where and how a model runs. */
import * as z from 'zod';
import { parseSection, refuse, type KeyPath } from './faults.js';

const ENGINES = ['onnx', 'torch', 'server', 'vllm'] as const;
const MAX_DEVICES = 64;

function holdsNoSecret(address: string): boolean {
  const url = URL.parse(address);
  return !url || url.username + url.password + url.search === '';
}

export const serverSchema = z.strictObject({
  url: z
    .url({ protocol: /^https?$/ })
    .refine(holdsNoSecret, 'Leave out the password and the query. A key belongs in an environment variable')
    .describe('The base of an OpenAI-compatible API, ending in /v1.'),
  model: z.string().optional().describe("The server's name for the model, if it differs."),
  keyVariable: z
    .string()
    .regex(/^[A-Z_][A-Z\d_]*$/, 'Give the name of an environment variable in capitals, not the key itself')
    .optional()
    .describe(
      "The environment variable that holds the key. By default none, or `OPENAI_API_KEY` for OpenAI's host.",
    ),
  concurrency: z
    .int()
    .min(1)
    .max(1024)
    .optional()
    .describe('The most requests in flight. By default 256 on vLLM, else 16.'),
  timeout: z.number().positive().max(86_400).default(600).describe('Seconds to wait for one reply.'),
  adapterFolder: z
    .string()
    .regex(/^\//, 'Give an absolute path')
    .optional()
    .describe('Where adapters are written for vLLM, which must see the folder at the same path.'),
});

const vllmSchema = z.strictObject({
  memoryShare: z.number().gt(0).max(1).optional().describe("The share of its GPU's memory that vLLM takes."),
  tensorParallel: z
    .int()
    .min(1)
    .max(MAX_DEVICES)
    .optional()
    .meta({ description: 'How many devices one replica takes, each with a part of the model.', default: 1 }),
  args: z.array(z.string()).optional().describe('More arguments for `vllm serve`.'),
});

export const deviceSchema = z
  .string()
  .regex(/^(cpu|mps|cuda(:\d+)?)$/, 'Use cpu, mps, cuda, or cuda with a number, such as cuda:1');

export const placementSchema = z.strictObject({
  engine: z.enum(ENGINES).default('onnx').describe('What runs the model.'),
  device: deviceSchema.optional().meta({ description: 'cpu, mps, cuda or cuda:N.', default: 'cpu' }),
  devices: z
    .array(deviceSchema)
    .min(1)
    .max(MAX_DEVICES)
    .optional()
    .describe('Several devices in place of one, such as [cuda:0, cuda:1]. [cpu, cpu] is two processes.'),
  precision: z
    .enum(['float32', 'bfloat16', 'int8', 'nf4'])
    .default('float32')
    .describe(
      "Of the base model's weights. int8 is for `onnx`; bfloat16 and nf4, which has 4 bits, for `torch`.",
    ),
  server: serverSchema.optional().describe('Where the `server` engine sends its requests.'),
  vllm: vllmSchema.optional().describe('How the `vllm` engine starts its server.'),
});

export type ServerSettings = z.output<typeof serverSchema>;

export interface Placement extends Omit<z.output<typeof placementSchema>, 'device'> {
  devices: string[];
}

/** `path` is where the settings are written, for errors. */
export function resolvePlacement(settings: unknown, path: KeyPath = []): Placement {
  const written = parseSection(placementSchema, settings, path);
  const placement = onDevices(written);
  const { devices } = placement;
  const fault = (message: string): never => refuse([...path, 'devices'], message);
  if ((written.device ?? devices[0]) !== devices[0]) fault('Give `device` or `devices`, not both.');

  const kinds = new Set(devices.map((name) => name.split(':')[0]));
  if (kinds.size > 1) fault(`It mixes ${[...kinds].join(' and ')}. List devices of one kind.`);
  const names = devices.map(fullName);
  const repeated = names.find((name, at) => name !== 'cpu' && names.indexOf(name) < at);
  if (repeated !== undefined) fault(`It names ${repeated} twice. List each GPU once.`);
  return placement;
}

/** `device` is short for a list of one. */
export function onDevices(
  { device = 'cpu', ...placement }: z.output<typeof placementSchema>,
  devices = placement.devices ?? [device],
): Placement {
  return { ...placement, devices };
}

/** A server stays where it is, and so does what `stays` picks. */
export function policyOnDevices<Policy extends { trainer: Placement; sampler: Placement }>(
  policy: Policy,
  devices: string[],
  stays?: (placement: Placement) => boolean,
): Policy {
  const move = (placement: Placement): Placement =>
    placement.engine === 'server' || stays?.(placement) ? placement : onDevices(placement, devices);
  return { ...policy, trainer: move(policy.trainer), sampler: move(policy.sampler) };
}

/** The devices of each copy of the model. If they do not divide, the last has too few. */
export function replicasOf(
  { engine, vllm }: Pick<Placement, 'engine' | 'vllm'>,
  devices: string[],
): string[][] {
  const size = engine === 'vllm' ? (vllm?.tensorParallel ?? 1) : 1;
  return devices.flatMap((_, at) => (at % size === 0 ? [devices.slice(at, at + size)] : []));
}

/** `cuda` is `cuda:0`. */
export function fullName(device: string): string {
  return device.startsWith('cuda') ? `cuda:${Number(device.split(':')[1] ?? 0)}` : device;
}
