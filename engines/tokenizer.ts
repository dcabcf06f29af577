/** Turns prompts into a model's token ids, and its tokens back into text, as transformers does. */
import { Tokenizer } from '@huggingface/tokenizers';
import * as z from 'zod';
import { InputError, messageOf } from '../system/errors.js';
import { THINK_TOKENS } from '../methods/reasoning.js';
import type { Message, Prompt } from '../methods/vocabulary.js';
import { compileChatTemplate } from './chat-template.js';
import { BREAK, controlTokenBreaker } from './control-tokens.js';
import type { RenderedPrompt, Tokenized } from './engine.js';
import { readModelJson, readModelText, requireModelJson } from './model-files.js';

export interface ModelTokenizer {
  /** Every token that any of the model's files declares to end a completion. */
  endTokens: ReadonlySet<number>;
  render(prompt: Prompt): RenderedPrompt;
  /** `specialTokens` adds those that the tokenizer puts around plain text, such as a start token. */
  encode(text: string, options: { specialTokens: boolean }): Int32Array;
  /** Unless it is to keep them, it leaves out special tokens, but never the tags of a think block or a tool call. */
  decode(ids: ArrayLike<number>, options?: { specialTokens: boolean }): string;
}

/** What we use of the library's class, whose own declarations do not resolve under Node's module rules. */
interface Codec {
  /** Those that decoding leaves out. */
  special_tokens: string[];
  get_added_tokens_decoder(): Map<number, { content: string; special: boolean }>;
  encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] };
  decode(
    ids: number[],
    options: { skip_special_tokens: boolean; clean_up_tokenization_spaces: boolean },
  ): string;
  token_to_id(token: string): number | undefined;
}

const KEPT_MARKS = [...THINK_TOKENS, '<tool_call>', '</tool_call>'];

const tokenSchema = z.union([
  z.string(),
  z.object({ content: z.string() }).transform((token) => token.content),
]);
const settingsSchema = z.looseObject({
  chat_template: z
    .union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))])
    .nullish(),
});
const endTokensSchema = z.object({ eos_token_id: z.union([z.int(), z.array(z.int())]).nullish() });
type Settings = z.output<typeof settingsSchema>;

export function loadTokenizer(folder: string): ModelTokenizer {
  const settings = readModelJson(folder, 'tokenizer_config.json', settingsSchema) ?? {};
  const codec = loadCodec(folder, settings);
  codec.special_tokens = codec.special_tokens.filter((token) => !KEPT_MARKS.includes(token));
  const namedTokens = namedTokensOf(folder, settings);
  const sources = [templateOf(folder, settings, 'default'), templateOf(folder, settings, 'tool_use')];
  const [usualTemplate, toolTemplate = usualTemplate] = sources.map((source) =>
    source === undefined ? undefined : compileChatTemplate(folder, source, namedTokens),
  );

  const breakControlTokens = controlTokenBreaker(controlTokensOf(codec, sources.join('\n')));

  const encode: ModelTokenizer['encode'] = (text, { specialTokens }) => {
    const [first, ...rest] = text.split(BREAK);
    const { ids } = codec.encode(first, { add_special_tokens: specialTokens });
    return Int32Array.from(ids.concat(rest.flatMap((piece) => encodeMidText(codec, piece))));
  };
  const rendered = (withBreaks: string, specialTokens: boolean): RenderedPrompt => {
    const text = withBreaks.replaceAll(BREAK, '');
    return { text, ids: encode(withBreaks, { specialTokens }), ...(text !== withBreaks && { withBreaks }) };
  };

  return {
    endTokens: endTokensOf(folder, codec, namedTokens),
    encode,
    render(prompt) {
      const { chatTemplate, tools = null, prefill = '' } = prompt;
      const applyTemplate = tools ? toolTemplate : usualTemplate;
      if (chatTemplate && applyTemplate) {
        const messages = breakControlTokens(prompt, true);
        // A template writes its own start token.
        const text = applyTemplate(messages, { tools, ...(chatTemplate !== true && chatTemplate) });
        return rendered(text + prefill, false);
      }
      const text = plainText(breakControlTokens(prompt, false));
      const hasStartToken = 'bos_token' in namedTokens && text.startsWith(namedTokens.bos_token);
      return rendered(text + prefill, !hasStartToken);
    },
    decode(ids, { specialTokens } = { specialTokens: false }) {
      if (ids.length === 0) return '';
      return codec.decode(Array.from(ids), {
        skip_special_tokens: !specialTokens,
        clean_up_tokenization_spaces: false,
      });
    },
  };
}

export function tokenize(tokenizer: ModelTokenizer, texts: string[]): Tokenized {
  const ids = texts.map((text) => tokenizer.encode(text, { specialTokens: false }));
  return { ids, endTokens: [...tokenizer.endTokens].sort((a, b) => a - b) };
}

export function decode(tokenizer: ModelTokenizer, sequences: Int32Array[]): string[] {
  return sequences.map((ids) => tokenizer.decode(ids, { specialTokens: true }));
}

/** Says whether a completion is over: its last token is an end token, or has completed one of the strings. */
export function endCheck(tokenizer: ModelTokenizer, stops: string[] = []): (tokens: number[]) => boolean {
  // A token has at least one byte. The first of those decoded may lose a space.
  const window = 1 + Math.max(0, ...stops.map((stop) => Buffer.byteLength(stop)));
  return (tokens) => {
    if (tokenizer.endTokens.has(tokens[tokens.length - 1])) return true;
    const ending = stops.length > 0 ? tokenizer.decode(tokens.slice(-window), { specialTokens: true }) : '';
    return stops.some((stop) => ending.includes(stop));
  };
}

/** A prompt for a model that has no chat template, or is not to use it. */
export function plainText(messages: Message[]): string {
  return messages.map((message) => message.content).join('\n\n');
}

/** SentencePiece puts a space before a text. A line break goes first to take that space, and is then left out. */
function encodeMidText(codec: Codec, text: string): number[] {
  const encode = (piece: string): number[] => codec.encode(piece, { add_special_tokens: false }).ids;
  const [lead, ids] = [encode('\n'), encode(`\n${text}`)];
  return lead.every((id, at) => id === ids[at]) ? ids.slice(lead.length) : encode(text);
}

/** The special tokens, and the other added tokens that the template writes, such as Qwen's `</tool_response>`. */
function controlTokensOf(codec: Codec, template: string): string[] {
  return [...codec.get_added_tokens_decoder().values()]
    .filter(({ content, special }) => content.trim().length > 1 && (special || template.includes(content)))
    .map(({ content }) => content);
}

function loadCodec(folder: string, settings: Settings): Codec {
  const definition = requireModelJson(folder, 'tokenizer.json', z.looseObject({}));
  try {
    return new (Tokenizer as new (definition: object, settings: object) => Codec)(definition, settings);
  } catch (error) {
    throw new InputError(
      `Cannot use the tokenizer in ${folder} (${messageOf(error)}). Use \`engine: torch\`.`,
    );
  }
}

/** `bos_token`, `eos_token` and the like, which templates refer to. */
function namedTokensOf(folder: string, settings: Settings): Record<string, string> {
  const olderSettings = readModelJson(folder, 'special_tokens_map.json', z.looseObject({}));
  const tokens: Record<string, string> = {};
  for (const [name, value] of [...Object.entries(olderSettings ?? {}), ...Object.entries(settings)]) {
    const token = tokenSchema.safeParse(value);
    if (name.endsWith('_token') && token.success) tokens[name] = token.data;
  }
  return tokens;
}

function endTokensOf(folder: string, codec: Codec, namedTokens: Record<string, string>): Set<number> {
  const declared = ['generation_config.json', 'config.json'].flatMap(
    (name) => readModelJson(folder, name, endTokensSchema)?.eos_token_id ?? [],
  );
  const named = 'eos_token' in namedTokens ? codec.token_to_id(namedTokens.eos_token) : undefined;
  return new Set(named === undefined ? declared : [...declared, named]);
}

/** A model may have a second template, for prompts with tools. */
function templateOf(
  folder: string,
  { chat_template }: Settings,
  name: 'default' | 'tool_use',
): string | undefined {
  const file = name === 'default' ? 'chat_template.jinja' : `additional_chat_templates/${name}.jinja`;
  const inSettings =
    typeof chat_template === 'string' ? [{ name: 'default', template: chat_template }] : chat_template;
  return readModelText(folder, file) ?? inSettings?.find((each) => each.name === name)?.template;
}
