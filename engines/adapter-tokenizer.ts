/** A trainer saves its tokenizer beside the adapter, and may have changed it. A policy always has its model's. */
import { existsSync, readdirSync } from 'node:fs';
import { join, parse } from 'node:path';
import * as z from 'zod';
import { InputError } from '../system/errors.js';
import { readModelJson, readModelText } from './model-files.js';
import { loadTokenizer } from './tokenizer.js';

const MORE_TEMPLATES = 'additional_chat_templates';

const token = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]);
const settingsSchema = z.object({
  chat_template: z
    .union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))])
    .nullish(),
  bos_token: token.nullish(),
  eos_token: token.nullish(),
  pad_token: token.nullish(),
  unk_token: token.nullish(),
  added_tokens_decoder: z.record(z.string(), token).nullish(),
});
const definitionSchema = z.object({
  added_tokens: z.array(z.object({ id: z.int(), content: z.string() })).default([]),
  model: z.object({
    vocab: z.union([z.array(z.tuple([z.string(), z.number()])), z.record(z.string(), z.int())]),
  }),
});
type Settings = z.output<typeof settingsSchema>;

export function requireBaseTokenizer(adapter: string, base: { name: string; folder: string }): void {
  const difference = differenceOf(adapter, base.folder);
  if (difference === undefined) return;
  throw new InputError(
    `The adapter ${adapter} was saved with ${difference}, unlike ${base.name}. Copy the model to a folder, put the ` +
      "adapter's tokenizer files and template in place of its own, and name that folder as `model`. " +
      "To use the model's tokenizer instead, remove those files from the adapter.",
  );
}

/** Only what the adapter's files state counts, and neither how they lay it out nor how they pad. */
function differenceOf(adapter: string, base: string): string | undefined {
  const [own, usual] = [settingsOf(adapter), settingsOf(base)];
  const templates = templatesOf(base, usual);
  for (const [name, template] of templatesOf(adapter, own)) {
    // Jinja drops a last line break.
    if (template.replace(/\n$/, '') !== templates.get(name)?.replace(/\n$/, ''))
      return 'another chat template';
  }
  if (own.eos_token && own.eos_token !== usual.eos_token && !endsAt(base, own.eos_token))
    return `the end token ${JSON.stringify(own.eos_token)}`;
  if (own.bos_token && usual.bos_token && own.bos_token !== usual.bos_token)
    return `the start token ${JSON.stringify(own.bos_token)}`;

  if (![adapter, base].every((folder) => existsSync(join(folder, 'tokenizer.json')))) return undefined;
  const vocabulary = vocabularyOf(base, usual);
  const stranger = [...vocabularyOf(adapter, own)].find(
    ([text, id]) => vocabulary.get(text) !== id && text !== own.pad_token && text !== own.unk_token,
  );
  return stranger && `the token ${JSON.stringify(stranger[0])} as number ${stranger[1]}`;
}

function settingsOf(folder: string): Settings {
  const files = ['special_tokens_map.json', 'chat_template.json', 'tokenizer_config.json'];
  return Object.assign({}, ...files.map((name) => readModelJson(folder, name, settingsSchema))) as Settings;
}

/** By name. A file of its own wins over the settings. */
function templatesOf(folder: string, { chat_template: stated }: Settings): Map<string, string> {
  const listed = typeof stated === 'string' ? [{ name: 'default', template: stated }] : (stated ?? []);
  const templates = new Map(listed.map(({ name, template }) => [name, template]));
  const more = existsSync(join(folder, MORE_TEMPLATES)) ? readdirSync(join(folder, MORE_TEMPLATES)) : [];
  const files = more.map((file) => [parse(file).name, join(MORE_TEMPLATES, file)]);
  for (const [name, file] of [['default', 'chat_template.jinja'], ...files]) {
    const template = readModelText(folder, file);
    if (template !== undefined) templates.set(name, template);
  }
  return templates;
}

function endsAt(folder: string, text: string): boolean {
  const tokenizer = loadTokenizer(folder);
  const ids = tokenizer.encode(text, { specialTokens: false });
  return ids.length === 1 && tokenizer.endTokens.has(ids[0]);
}

/** Of a model's folder. Null if it has no tokenizer.json. */
export function vocabularyIn(folder: string): Map<string, number> | null {
  return existsSync(join(folder, 'tokenizer.json')) ? vocabularyOf(folder, settingsOf(folder)) : null;
}

/** Each token's id, by its text. */
function vocabularyOf(folder: string, { added_tokens_decoder }: Settings): Map<string, number> {
  const { model, added_tokens = [] } = readModelJson(folder, 'tokenizer.json', definitionSchema) ?? {};
  const vocab = model?.vocab ?? [];
  return new Map([
    ...(Array.isArray(vocab) ? vocab.map(([text], id) => [text, id] as const) : Object.entries(vocab)),
    ...Object.entries(added_tokens_decoder ?? {}).map(([id, text]) => [text, Number(id)] as const),
    ...added_tokens.map(({ content, id }) => [content, id] as const),
  ]);
}
