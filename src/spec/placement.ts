/** Where and how a model runs. A resume may change these settings and no others. */
import { z } from 'zod';

const ENGINES = ['onnx', 'torch', 'server', 'vllm'] as const;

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
    .default('OPENAI_API_KEY')
    .describe('The environment variable that holds the key.'),
  concurrency: z.int().min(1).max(1024).default(16).describe('The most requests in flight.'),
  timeout: z.number().positive().max(86_400).default(600).describe('Seconds to wait for one reply.'),
  adapterFolder: z
    .string()
    .regex(/^\//, 'Give an absolute path')
    .optional()
    .describe('Where adapters are written for vLLM, which must see the folder at the same path.'),
});

const vllmSchema = z.strictObject({
  memoryShare: z.number().gt(0).max(1).optional().describe("The share of its GPU's memory that vLLM takes."),
  args: z.array(z.string()).optional().describe('More arguments for `vllm serve`.'),
});

export const placementSchema = z.strictObject({
  engine: z.enum(ENGINES).default('onnx').describe('What runs the model.'),
  device: z
    .string()
    .regex(/^(cpu|mps|cuda(:\d+)?)$/, 'Use cpu, mps, cuda, or cuda with a number, such as cuda:1')
    .default('cpu')
    .describe('cpu, mps, cuda or cuda:N.'),
  precision: z
    .enum(['float32', 'bfloat16', 'int8'])
    .default('float32')
    .describe("Of the base model's weights."),
  server: serverSchema.optional().describe('Where the `server` engine sends its requests.'),
  vllm: vllmSchema.optional().describe('How the `vllm` engine starts its server.'),
});

export type ServerSettings = z.output<typeof serverSchema>;
export type Placement = z.output<typeof placementSchema>;
