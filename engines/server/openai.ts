/** The OpenAI protocol as any server speaks it: messages in, text out. */
import type { LimitFunction } from 'p-limit';
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import type { Prompt } from '../../methods/vocabulary.js';
import { withoutSystemRole } from '../chat-template.js';
import { messagesForServer, withoutUsualTokens } from '../control-tokens.js';
import {
  UNKNOWN_CONTEXT,
  type RenderedPrompt,
  type SampledPrompt,
  type SampleRequest,
  type Tokenized,
} from '../engine.js';
import type { Caller } from '../host.js';
import { plainText } from '../tokenizer.js';
import { Refusal, type ServerClient } from './client.js';
import { chatFieldsOf } from './messages.js';
import { completionOf, isFilterCode, isRefusal, replySchema, type Reply } from './reply.js';
import { drawAll, renderAsText, type Draw } from './sampler.js';

const NAMES_SHOWN = 10;

/** vLLM looks for stop strings in its own text, which by default lacks special tokens. */
export const WITH_SPECIAL_TOKENS = { skip_special_tokens: false, spaces_between_special_tokens: false };

/** What a server says of one of its models. */
export interface ServedModel {
  name: string;
  /** Such as `vllm` or `llamacpp`. */
  owner?: string;
  context: number;
}

const count = z.int().min(0);
const modelsSchema = z.preprocess(
  // Together sends the bare list.
  (reply) => (Array.isArray(reply) ? { data: reply } : reply),
  z.object({
    data: z.array(
      z.object({
        id: z.string(),
        owned_by: z.string().nullish(),
        max_model_len: count.nullish(),
        meta: z.object({ n_ctx: count.nullish() }).nullish(),
      }),
    ),
  }),
);

/**
 * Parts of a request that some models refuse, by the words of the refusal. No list says which models do. Each API
 * has its own words for a seed, so that comes last, and is suspected of any refusal that names nothing else.
 */
const REFUSALS = {
  max_tokens: /max_completion_tokens/,
  temperature:
    /Unsupported (parameter|value): 'temperature'|support temperature|temperature\W+ is deprecated/i,
  top_p: /Unsupported (parameter|value): 'top_p'|support top_p|top_p\W+ is deprecated/i,
  system: /system role|support 'system'/i,
  stop: /\bstop(\b|_)/i,
  seed: /./,
};
type Part = keyof typeof REFUSALS;

export async function findModel(
  client: ServerClient,
  name: string,
  signal: AbortSignal,
): Promise<ServedModel> {
  const { data } = await client.json('/models', undefined, modelsSchema, signal);
  // With a single model, llama.cpp lists its file and answers to any name.
  const only = data.length === 1 && data[0].owned_by === 'llamacpp' ? data[0] : undefined;
  // Gemini lists each name under models/, and takes it without.
  const model = data.find(({ id }) => id === name || id === `models/${name}`) ?? only;
  if (!model) {
    const names = data.slice(0, NAMES_SHOWN).map(({ id }) => JSON.stringify(id.slice(0, 200)));
    throw new InputError(
      `${client.title} has no model "${name}". Set \`server.model\` to one that it lists: ${names.join(', ') || 'none'}.`,
    );
  }
  const context = model.max_model_len || model.meta?.n_ctx || UNKNOWN_CONTEXT;
  return { name, owner: model.owned_by ?? undefined, context };
}

/** Samples for a policy that does not learn, and so needs no tokens. */
export class TextSampler {
  /** What the model has refused so far, and is no longer sent. */
  private readonly refused = new Set<Part>();

  constructor(
    private readonly client: ServerClient,
    readonly model: ServedModel,
    /** Why this model cannot be sampled with an adapter. */
    readonly obstacleToLearning: string,
    private readonly limit: LimitFunction,
  ) {}

  render(prompts: Prompt[]): RenderedPrompt[] {
    return prompts.map(renderAsText);
  }

  tokenize(texts: string[]): Tokenized {
    return { ids: texts.map(() => new Int32Array()), endTokens: [] };
  }

  decode(ids: Int32Array[]): string[] {
    return ids.map(() => '');
  }

  async sample(
    request: SampleRequest,
    signal: AbortSignal,
    onWarning: Caller['onWarning'],
  ): Promise<SampledPrompt[]> {
    if (request.adapter) throw new InputError(this.obstacleToLearning);
    const warnings = new Set<string>();
    const rendered = this.render(request.prompts.map(({ prompt }) => prompt));
    const sampled = await drawAll(request, { rendered, limit: this.limit, signal }, async (draw, stop) => {
      const reply = await this.ask(draw, stop);
      for (const warning of this.warningsAbout(draw, reply)) warnings.add(warning);
      const completion = completionOf(this.client, draw, reply);
      const text = stopsAtToken(draw) ? withoutUsualTokens(completion.text) : completion.text;
      return { prompt: draw.rendered, completion: { ...completion, text } };
    });
    for (const warning of warnings) onWarning?.(`${this.client.title} ${warning}`);
    return sampled;
  }

  /** A part counts as refused only once a request without it has been answered. */
  private async ask(draw: Draw, signal: AbortSignal, omitted = new Set(this.refused)): Promise<Reply> {
    const { path, body } = this.requestFor(draw, omitted);
    try {
      const reply = await this.client.json(path, body, replySchema, signal);
      for (const part of omitted) this.refused.add(part);
      return reply;
    } catch (error) {
      if (!(error instanceof Refusal && [400, 422].includes(error.status))) throw error;
      const { said, code } = error.reason;
      if (isFilterCode(code)) return { choices: [{ message: { refusal: said } }] };
      if ('temperature' in body && 'top_p' in body && /temperature/.test(said) && /top_p/.test(said)) {
        throw new InputError(
          `${error.message} Set this policy's \`sampling.temperature\` or \`sampling.topP\` to 1.`,
        );
      }
      const part = (Object.keys(REFUSALS) as Part[]).find(
        (name) => !omitted.has(name) && REFUSALS[name].test(said),
      );
      if (part === undefined) throw error;
      return this.ask(draw, signal, new Set([...omitted, part]));
    }
  }

  private requestFor(draw: Draw, omitted: Set<Part>): { path: string; body: object } {
    const { prompt, maxTokens } = draw;
    const { owner } = this.model;
    const isChat = Boolean(prompt.chatTemplate || prompt.images?.length);
    const written = [...prompt.messages, ...(prompt.continued?.messages ?? [])];
    const all = messagesForServer({ ...prompt, messages: written }, isChat);
    const messages = omitted.has('system') ? withoutSystemRole(all) : all;
    const takesReasoning = owner === 'vllm' || owner === 'llamacpp';
    const decoding = Object.entries(decodingOf(draw, this.model));
    const body = {
      model: this.model.name,
      ...(isChat
        ? chatFieldsOf({ ...prompt, messages }, takesReasoning)
        : { prompt: plainText(all) + (prompt.prefill ?? '') }),
      ...Object.fromEntries(decoding.filter(([field]) => !omitted.has(field as Part))),
      ...(stopsAtToken(draw) && owner === 'vllm' && WITH_SPECIAL_TOKENS),
      ...(stopsAtToken(draw) && owner === 'llamacpp' && { preserved_tokens: draw.stop }),
      [omitted.has('max_tokens') ? 'max_completion_tokens' : 'max_tokens']: maxTokens,
    };
    return { path: isChat ? '/chat/completions' : '/completions', body };
  }

  /** What the server did not do as asked, each as the end of a sentence about it. */
  private warningsAbout({ temperature, topP }: Draw, { choices: [choice] }: Reply): string[] {
    const { name } = this.model;
    const ignored = (key: string): string =>
      `takes no ${key} for ${name}, which samples with its own. Set this policy's \`sampling.${key}\` to 1.`;
    const warnings: [boolean, string][] = [
      [temperature !== 1 && this.refused.has('temperature'), ignored('temperature')],
      [topP !== 1 && this.refused.has('top_p'), ignored('topP')],
      [this.refused.has('seed'), `takes no seed for ${name}, so another run will get other replies.`],
      [isRefusal(choice), `refused some prompts for ${name}. Those rollouts have no text, and are ungraded.`],
      [
        choice.finish_reason === 'length' && Boolean(choice.message) && !choice.message?.content,
        `spent all of \`sampling.maxTokens\` on the reasoning of ${name}, which gave no answer. Raise it for this policy.`,
      ],
    ];
    return warnings.filter(([applies]) => applies).map(([, warning]) => warning);
  }
}

function stopsAtToken({ stop = [] }: Draw): boolean {
  return stop.some((each) => withoutUsualTokens(each) !== each);
}

/**
 * What a request leaves out, vLLM takes from the model's generation_config.json, and llama.cpp from defaults of its
 * own. So they are sent a neutral value for each such setting. Other servers refuse those fields, and some refuse
 * `temperature` with `top_p`, so they get both only if both were asked for.
 */
export function decodingOf({ temperature, topP, topK, seed, stop }: Draw, { owner }: ServedModel): object {
  const neutral = { temperature: 1, top_p: 1, top_k: 0, min_p: 0 };
  const penalties = { repetition_penalty: 1, presence_penalty: 0, frequency_penalty: 0 };
  return {
    ...(owner === 'vllm' && { ...neutral, ...penalties }),
    ...(owner === 'llamacpp' && neutral),
    ...((temperature !== 1 || topP === 1) && { temperature }),
    ...(topP !== 1 && { top_p: topP }),
    ...(topK !== null && { top_k: topK }),
    seed: owner === 'vllm' ? seed : seed % 2 ** 31,
    ...(stop && { stop }),
    ...(stop && owner === 'vllm' && { include_stop_str_in_output: true }),
  };
}
