/** The OpenAI protocol as any server speaks it: messages in, text out. */
import { z } from 'zod';
import { InputError } from '../../errors.js';
import { mediaTypeOf } from '../../image-format.js';
import type { Completion, Prompt, StopReason } from '../../methods/vocabulary.js';
import { UNKNOWN_CONTEXT, UNKNOWN_TOKEN, type RenderedPrompt, type SampleRequest } from '../engine.js';
import { plainText } from '../tokenizer.js';
import { Refusal, type ServerClient } from './client.js';

const NAMES_SHOWN = 10;

/** What a server says of one of its models. */
export interface ServedModel {
  name: string;
  /** Such as `vllm` or `llamacpp`. */
  owner?: string;
  context: number;
}

/** One rollout to sample. */
export interface Draw extends Omit<SampleRequest, 'adapter' | 'prompts'> {
  prompt: Prompt;
  seed: number;
}

export interface Drawn {
  prompt: RenderedPrompt;
  completion: Completion;
}

const count = z.int().min(0);
const modelsSchema = z.object({
  data: z.array(
    z.object({
      id: z.string(),
      owned_by: z.string().nullish(),
      max_model_len: count.nullish(),
      meta: z.object({ n_ctx: count.nullish() }).nullish(),
    }),
  ),
});

const replySchema = z.object({
  choices: z
    .array(
      z.object({
        text: z.string().optional(),
        message: z.object({ content: z.string().nullish() }).optional(),
        finish_reason: z.string().nullish(),
      }),
    )
    .min(1),
  usage: z.object({ completion_tokens: count.nullish() }).nullish(),
});

export async function findModel(
  client: ServerClient,
  name: string,
  signal: AbortSignal,
): Promise<ServedModel> {
  const { data } = await client.json('/models', undefined, modelsSchema, signal);
  // With a single model, llama.cpp lists its file and answers to any name.
  const only = data.length === 1 && data[0].owned_by === 'llamacpp' ? data[0] : undefined;
  const model = data.find(({ id }) => id === name) ?? only;
  if (!model) {
    const names = data.slice(0, NAMES_SHOWN).map(({ id }) => JSON.stringify(id.slice(0, 200)));
    throw new InputError(
      `${client.title} has no model "${name}". Set \`server.model\` to one that it lists: ${names.join(', ') || 'none'}.`,
    );
  }
  const context = model.max_model_len || model.meta?.n_ctx || UNKNOWN_CONTEXT;
  return { name, owner: model.owned_by ?? undefined, context };
}

/** The server applies its own template, so neither the true text nor its tokens are known here. */
export function renderAsText({ messages }: Prompt): RenderedPrompt {
  return { text: plainText(messages), ids: new Int32Array() };
}

export async function sampleText(
  client: ServerClient,
  model: ServedModel,
  draw: Draw,
  signal: AbortSignal,
): Promise<Drawn> {
  const { prompt, maxTokens } = draw;
  const [path, input] =
    prompt.chatTemplate || prompt.images?.length
      ? ['/chat/completions', { messages: chatMessages(prompt) }]
      : ['/completions', { prompt: plainText(prompt.messages) }];
  const ask = (cap: object): Promise<z.output<typeof replySchema>> =>
    client.json(
      path,
      { model: model.name, ...input, ...decodingOf(draw, model), ...cap },
      replySchema,
      signal,
    );

  const { choices, usage } = await ask({ max_tokens: maxTokens }).catch((error: unknown) => {
    // OpenAI's newer models know the cap only by another name, which many other servers do not know.
    if (!(error instanceof Refusal && error.message.includes('max_completion_tokens'))) throw error;
    return ask({ max_completion_tokens: maxTokens });
  });
  const [{ text, message, finish_reason }] = choices;
  const tokens = Math.min(usage?.completion_tokens ?? 0, maxTokens);
  return {
    prompt: renderAsText(prompt),
    completion: {
      text: text ?? message?.content ?? '',
      tokenIds: new Int32Array(tokens).fill(UNKNOWN_TOKEN),
      logProbs: new Float32Array(tokens).fill(NaN),
      stop: stopOf(client, finish_reason),
      entropy: null,
      certainty: null,
    },
  };
}

/** vLLM and llama.cpp filter tokens by defaults of their own unless told not to. Others refuse those fields. */
export function decodingOf({ temperature, topP, topK, seed }: Draw, { owner }: ServedModel): object {
  return {
    temperature,
    top_p: topP,
    seed: owner === 'vllm' ? seed : seed % 2 ** 31,
    ...(owner === 'vllm' && { top_k: 0, min_p: 0, repetition_penalty: 1 }),
    ...(owner === 'llamacpp' && { top_k: 0, min_p: 0 }),
    ...(topK !== null && { top_k: topK }),
  };
}

export function stopOf(client: ServerClient, reason: string | null | undefined): StopReason {
  if (reason === 'abort' || reason === 'error') throw new Error(`${client.title} broke off a completion.`);
  return reason === 'length' || reason === 'content_filter' ? 'length' : 'end';
}

export function chatMessages({ messages, images = [] }: Prompt): object[] {
  if (images.length === 0) return messages;
  const pictures = images.map((image) => ({ type: 'image_url', image_url: { url: dataUri(image) } }));
  const last = messages.findLastIndex(({ role }) => role === 'user');
  return messages.map(({ role, content }, index) => ({
    role,
    content: index === last ? [...pictures, { type: 'text', text: content }] : content,
  }));
}

function dataUri(image: Uint8Array): string {
  return `data:${mediaTypeOf(image)};base64,${Buffer.from(image).toString('base64')}`;
}
