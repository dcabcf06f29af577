/** What vLLM adds to the protocol, and a policy that learns needs: the very tokens, with their log-probabilities. */
import type { LimitFunction } from 'p-limit';
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import type { Completion, Prompt } from '../../methods/vocabulary.js';
import { messagesForServer } from '../control-tokens.js';
import type {
  AdapterFile,
  RenderedPrompt,
  SampledPrompt,
  SampleRequest,
  Sequence,
  Tokenized,
} from '../engine.js';
import { decode, tokenize, type ModelTokenizer } from '../tokenizer.js';
import type { ServedAdapters, WithAdapter } from './adapters.js';
import { Refusal, type ServerClient } from './client.js';
import { chatFieldsOf } from './messages.js';
import { decodingOf, WITH_SPECIAL_TOKENS, type ServedModel } from './openai.js';
import { stopOf } from './reply.js';
import { drawAll, renderWith, type Draw, type Drawn } from './sampler.js';

/** vLLM loads adapters while it runs only if this environment variable is True. */
export const ADAPTER_VARIABLE = 'VLLM_ALLOW_RUNTIME_LORA_UPDATING';
const LONGER_CONTEXT = "Lower `sampling.maxTokens`, or raise vLLM's --max-model-len or its share of memory.";

const tokenIds = z.array(z.int().min(0));
const logProbsSchema = z.union([
  z.object({ token_logprobs: z.array(z.number()) }).transform((plain) => plain.token_logprobs),
  z
    .object({ content: z.array(z.object({ logprob: z.number() })) })
    .transform((chat) => chat.content.map(({ logprob }) => logprob)),
]);
const choiceSchema = z
  .object({ token_ids: tokenIds, logprobs: logProbsSchema, finish_reason: z.string().nullish() })
  .refine((choice) => choice.token_ids.length === choice.logprobs.length);
const plainSchema = z.object({ choices: z.tuple([choiceSchema]) });
const chatSchema = plainSchema.extend({ prompt_token_ids: tokenIds });
const forcedSchema = z.object({
  choices: z.tuple([z.object({ token_ids: tokenIds.nullish(), logprobs: logProbsSchema })]),
});
/** For each token of the prompt but the first: its log-probability, under its id. */
const scoredSchema = z.object({
  choices: z.tuple([
    z.object({
      prompt_logprobs: z.array(z.record(z.string(), z.object({ logprob: z.number() })).nullable()),
    }),
  ]),
});

export class TokenSampler {
  constructor(
    private readonly client: ServerClient,
    readonly model: ServedModel,
    private readonly tokenizer: ModelTokenizer,
    private readonly adapters: ServedAdapters,
    private readonly limit: LimitFunction,
  ) {}

  render(prompts: Prompt[]): RenderedPrompt[] {
    return renderWith(this.tokenizer, prompts);
  }

  tokenize(texts: string[]): Tokenized {
    return tokenize(this.tokenizer, texts);
  }

  decode(ids: Int32Array[]): string[] {
    return decode(this.tokenizer, ids);
  }

  async sample(request: SampleRequest, signal: AbortSignal): Promise<SampledPrompt[]> {
    const rendered = this.render(request.prompts.map(({ prompt }) => prompt));
    const sampling = this.using(request.adapter, (withName) =>
      drawAll(request, { rendered, limit: this.limit, signal }, (draw, stop) =>
        withName((name) => this.drawOne(name, draw, stop)),
      ),
    );
    return sampling.catch((error: unknown) => {
      const isTooLong =
        error instanceof Refusal && /maximum context length|max_model_len/.test(error.message);
      throw isTooLong ? new InputError(`${error.message} ${LONGER_CONTEXT}`) : error;
    });
  }

  /** The log-probability of each of `tokenIds`, at temperature 1. NaN where the server gave none. */
  async score(sequence: Sequence, adapter: AdapterFile | null, signal: AbortSignal): Promise<Float32Array> {
    const { promptIds, tokenIds } = sequence;
    const body = { prompt: [...promptIds, ...tokenIds], prompt_logprobs: 0, max_tokens: 1, temperature: 0 };
    const { choices } = await this.using(adapter, (withName) =>
      withName((model) => this.client.json('/completions', { model, ...body }, scoredSchema, signal)),
    );
    const scores = choices[0].prompt_logprobs.slice(promptIds.length);
    return Float32Array.from(tokenIds, (token, at) => scores.at(at)?.[token]?.logprob ?? NaN);
  }

  /** `work` learns the name under which the server has the model with this adapter. */
  private using<T>(adapter: AdapterFile | null, work: (withName: WithAdapter) => Promise<T>): Promise<T> {
    return adapter ? this.adapters.use(adapter, work) : work((request) => request(this.model.name));
  }

  private async drawOne(name: string, draw: Draw, signal: AbortSignal): Promise<Drawn> {
    const { prompt, rendered } = draw;
    const request = {
      model: name,
      ...decodingOf(draw, this.model),
      ...(draw.stop && WITH_SPECIAL_TOKENS),
      max_tokens: draw.maxTokens,
      stop_token_ids: [...this.tokenizer.endTokens],
      return_token_ids: true,
    };
    if (prompt.images?.length) {
      // Only the chat route takes images, and only the server's processor knows how many tokens they become.
      const messages = messagesForServer(prompt, true);
      const body = { ...request, ...chatFieldsOf({ ...prompt, messages }, true), logprobs: true };
      const reply = await this.client.json('/chat/completions', body, chatSchema, signal);
      const ids = Int32Array.from(reply.prompt_token_ids);
      return { prompt: { ...rendered, ids }, completion: this.completionOf(reply.choices[0], draw) };
    }
    const body = { ...request, prompt: [...rendered.ids, ...(prompt.continued?.ids ?? [])], logprobs: 0 };
    const reply = await this.client.json('/completions', body, plainSchema, signal);
    return { prompt: rendered, completion: this.completionOf(reply.choices[0], draw) };
  }

  private completionOf(choice: z.output<typeof choiceSchema>, { maxTokens }: Draw): Completion {
    const { client, tokenizer } = this;
    const { token_ids: tokens, logprobs, finish_reason } = choice;
    // Training on it would count a rollout as too long that was never given its room.
    if (finish_reason === 'length' && tokens.length < maxTokens) {
      throw new InputError(
        `${client.title} cut off a rollout after ${tokens.length} of its ${maxTokens} tokens. Its context is ` +
          `${this.model.context}, and its generation config may set max_new_tokens. ${LONGER_CONTEXT}`,
      );
    }
    return {
      text: tokenizer.decode(tokens.filter((token) => !tokenizer.endTokens.has(token))),
      tokenIds: Int32Array.from(tokens),
      logProbs: Float32Array.from(logprobs),
      stop: stopOf(client, finish_reason),
      entropy: null,
      certainty: null,
    };
  }
}

/** Why this server cannot sample for a policy that learns, if it cannot. */
export async function obstacleToLearning(
  client: ServerClient,
  model: ServedModel,
  signal: AbortSignal,
): Promise<string | undefined> {
  const fault = await faultOf(client, model, signal);
  const fix = `Use vLLM, started with ${ADAPTER_VARIABLE}=True and --enable-lora --logprobs-mode processed_logprobs.`;
  return fault && `${client.title} ${fault}, so it cannot sample for a policy that learns. ${fix}`;
}

async function faultOf(
  client: ServerClient,
  model: ServedModel,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (model.owner !== 'vllm') return 'is not vLLM';
  if (!(await loadsAdapters(client, signal))) return 'does not load adapters while it runs';

  // By default vLLM reports log-probabilities from before the temperature. Those from after it are known by this:
  // when one token is all there is to choose from, it is certain. `top_k: 1` would keep every token that ties.
  const forced = { prompt: 'Once', allowed_token_ids: [0], max_tokens: 1, temperature: 1 };
  const body = { model: model.name, ...forced, logprobs: 0, return_token_ids: true };
  const { choices } = await client.json('/completions', body, forcedSchema, signal);
  const [{ token_ids, logprobs }] = choices;
  if (!token_ids) return 'is too old to return token ids';
  const certain = logprobs.every((logProb) => Math.abs(logProb) < 1e-3);
  return certain ? undefined : 'reports log-probabilities that ignore the temperature';
}

/** A request that names no adapter is a bad one where the route exists, and is not found where it does not. */
async function loadsAdapters(client: ServerClient, signal: AbortSignal): Promise<boolean> {
  try {
    await client.text('/load_lora_adapter', { lora_name: '', lora_path: '' }, signal);
    return true;
  } catch (error) {
    if (error instanceof Refusal) return error.status === 400 || error.status === 422;
    throw error;
  }
}
