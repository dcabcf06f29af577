/** Reads the calls of tools in a policy's turn, given the forms that they may have. */
import * as z from 'zod';
import type { Call, Json, ToolDescription } from '../vocabulary.js';
import { matchAt, objectJson, readLiteral, type Literal } from './literal.js';
import { MARK, NAME } from './marks.js';

/** How a template writes calls. Unless they say otherwise, its strings are sources of regular expressions. */
export interface CallForm {
  /** Where a call begins, with whatever opens the turn's calls. Without it, calls are the whole reply. */
  opening?: string;
  /** A mark that promises a call: if none can be read after it, the policy has written one badly. */
  promise?: string;
  /** From the end of one call to the next. */
  next?: string;
  body: ObjectBody | NamedBody | ListedBody;
}

/** `{"name": NAME, "arguments": {…}}`, or a list of such objects. The keys are plain text. */
export interface ObjectBody {
  kind: 'object';
  nameKey: string;
  argumentsKeys: string[];
  idKey?: string;
  isJson: boolean;
  close: string;
}

/** The name, and then the arguments as one object. */
export interface NamedBody {
  kind: 'named';
  toArguments: string;
  isJson: boolean;
  /** Plain text that stands for quotation marks. */
  quote?: string;
  close: string;
}

/** The name, and then each argument between delimiters, as in XML or a Python call. */
export interface ListedBody {
  kind: 'listed';
  toKey: string;
  /** From the name, when there are no arguments. */
  toEnd: string;
  /** The first that fits is used. */
  values: ValueForm[];
}

export interface ValueForm {
  /** `untyped`: text and other values look alike, and only the tool's schema tells them apart. */
  holds: 'text' | 'literal' | 'untyped';
  /** From the key. */
  toValue: string;
  toKey: string;
  toEnd: string;
}

export interface FoundCall {
  /** Null when it cannot be read. */
  call: Call | null;
  /** The one that the policy gave it, in a form that has ids. */
  id?: string;
  form: CallForm;
  start: number;
  end: number;
}

interface Read {
  calls: Pick<FoundCall, 'call' | 'id'>[];
  end: number;
}

export const MAX_CALLS_PER_TURN = 16;

const KEY = String.raw`[\p{L}\p{N}_$@.-][\p{L}\p{N}_$@. -]{0,127}?`;
const MARKS = String.raw`(?:\s|${MARK})*`;
/** Such as Llama's `<|python_tag|>`. After another tag, as after `<answer>`, JSON is no call. */
const LEADING_TOKENS = String.raw`(?:\s|<\|\w+\|>|\[[A-Z_]+\])*`;
const WHOLE_NAME = new RegExp(`^${NAME}$`);

/** It stops at the first call beyond the limit, so that the time taken is linear in the reply's length. */
export function findCalls(reply: string, forms: CallForm[], tools: ToolDescription[]): FoundCall[] {
  const found: FoundCall[] = [];
  while (found.length <= MAX_CALLS_PER_TURN) {
    const last = found.at(-1);
    const more =
      (last && followingCalls(reply, last, tools)) ?? firstCalls(reply, last?.end ?? 0, forms, tools);
    if (more.length === 0) break;
    for (const each of more.slice(0, MAX_CALLS_PER_TURN + 1)) found.push(each);
  }
  return found;
}

function followingCalls(reply: string, last: FoundCall, tools: ToolDescription[]): FoundCall[] | undefined {
  const { form, end: start } = last;
  if (last.call === null || form.next === undefined) return undefined;
  const at = endOf(String.raw`\s*${form.next}`, reply, start);
  if (at === undefined || endOf(startOf(form.body), reply, at) === undefined) return undefined;
  return placed(readBody(reply, at, form.body, tools) ?? unreadable(at), form, start);
}

/** Those at the earliest place where any form has one. */
function firstCalls(reply: string, from: number, forms: CallForm[], tools: ToolDescription[]): FoundCall[] {
  const candidates = forms
    .map((form) => callsInForm(reply, from, form, tools))
    .filter(({ length }) => length > 0);
  const rank = ([{ start, call }]: FoundCall[]): number => 2 * start + Number(call === null);
  return candidates.sort((one, other) => rank(one) - rank(other)).at(0) ?? [];
}

function callsInForm(reply: string, from: number, form: CallForm, tools: ToolDescription[]): FoundCall[] {
  const { opening, promise, body } = form;
  if (opening === undefined) {
    const start = endOf(LEADING_TOKENS, reply, 0) ?? 0;
    const read = from === 0 ? readBody(reply, start, body, tools) : undefined;
    const isWhole = read && endOf(`${MARKS}$|${form.next ?? '$'}`, reply, read.end) !== undefined;
    return isWhole ? placed(read, form, start) : [];
  }
  const begun = `(${opening})(?=${startOf(body)})`;
  const match = matchAt(compiled(promise ? `${begun}|${promise}` : begun, 'g'), reply, from);
  if (!match) return [];
  const at = match.index + match[0].length;
  const read = match.at(1) === undefined ? undefined : readBody(reply, at, body, tools);
  return placed(read ?? unreadable(at), form, match.index);
}

function startOf(body: CallForm['body']): string {
  if (body.kind === 'object') return String.raw`\s*(?:\[\s*)?\{`;
  const after = body.kind === 'named' ? String.raw`${body.toArguments}\s*\{` : `${body.toEnd}|${body.toKey}`;
  return String.raw`\s*(${NAME})\s*(?:${after})`;
}

function placed({ calls, end }: Read, form: CallForm, start: number): FoundCall[] {
  return calls.map((call) => ({ ...call, form, start, end }));
}

function unreadable(end: number): Read {
  return { calls: [{ call: null }], end };
}

function readBody(
  reply: string,
  at: number,
  body: CallForm['body'],
  tools: ToolDescription[],
): Read | undefined {
  if (body.kind === 'object') return readObjects(reply, at, body);
  const head = matchAt(compiled(startOf(body), 'y'), reply, at);
  if (!head) return undefined;
  const name = head[1];
  const parameters = tools.find((tool) => tool.function.name === name)?.function.parameters;
  const given =
    body.kind === 'named'
      ? readClosed(reply, at + head[0].length - 1, body)
      : readListed(reply, reply.indexOf(name, at) + name.length, body, parameters);
  return given && { calls: [{ call: { name, arguments: given.json } }], end: given.end };
}

function readObjects(reply: string, at: number, body: ObjectBody): Read | undefined {
  const whole = readClosed(reply, at, body);
  const objects = whole?.items ?? [whole];
  const calls = objects.flatMap((object) => {
    const name = object?.fields?.get(body.nameKey)?.text ?? '';
    const given = body.argumentsKeys.map((key) => object?.fields?.get(key)).find(Boolean);
    const id = object?.fields?.get(body.idKey ?? 'id')?.text;
    return WHOLE_NAME.test(name) && given?.fields ? { call: { name, arguments: given.json }, id } : [];
  });
  return whole && calls.length > 0 && calls.length === objects.length ? { calls, end: whole.end } : undefined;
}

/** The reply may end before the call's close, as when a server leaves out a stop string. */
function readClosed(reply: string, at: number, body: ObjectBody | NamedBody): Literal | undefined {
  const literal = readLiteral(reply, at, body.kind === 'named' ? body.quote : undefined);
  if (!literal || (body.isJson && !isJson(reply.slice(at, literal.end)))) return undefined;
  const end = body.close === '' ? literal.end : endOf(String.raw`\s*(?:${body.close}|$)`, reply, literal.end);
  return end === undefined ? undefined : { ...literal, end };
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function readListed(reply: string, from: number, body: ListedBody, parameters?: Json): Literal | undefined {
  const empty = endOf(String.raw`\s*${body.toEnd}`, reply, from);
  if (empty !== undefined) return { json: '{}', end: empty };
  const fields: [string, Literal][] = [];
  const keyThenValue = compiled(String.raw`\s*(${KEY})\s*(?=${anyValue(body)})`, 'y');
  let at = endOf(String.raw`\s*${body.toKey}`, reply, from);
  while (at !== undefined) {
    const keyed = matchAt(keyThenValue, reply, at);
    const value = keyed && readValue(reply, at + keyed[0].length, body, typesOf(parameters, keyed[1]));
    if (!value) return undefined;
    fields.push([keyed[1], value]);
    if (value.isLast) return { json: objectJson(fields), end: value.end };
    at = value.end;
  }
  return undefined;
}

function anyValue({ values }: ListedBody): string {
  return values.map(({ toValue }) => toValue).join('|');
}

/** A value ends only where another argument or the call's end follows, so it may hold its own closing tag. */
function readValue(
  reply: string,
  from: number,
  body: ListedBody,
  types: string[],
): (Literal & { isLast: boolean }) | undefined {
  for (const { holds, toValue, toKey, toEnd } of body.values) {
    const at = endOf(toValue, reply, from);
    if (at === undefined) continue;
    const closing = String.raw`(${toEnd})|${toKey}(?=\s*${KEY}\s*(?:${anyValue(body)}))`;
    const literal = holds === 'text' ? undefined : readLiteral(reply, at);
    const isLiteral = literal && (holds === 'literal' || isMeant(literal, types));
    const afterLiteral =
      isLiteral && matchAt(compiled(String.raw`\s*(?:${closing})`, 'y'), reply, literal.end);
    const close = afterLiteral || (holds !== 'literal' && matchAt(compiled(closing, 'g'), reply, at));
    if (!close) continue;
    const json = afterLiteral ? literal.json : JSON.stringify(reply.slice(at, close.index));
    return { json, end: close.index + close[0].length, isLast: close.at(1) !== undefined };
  }
  return undefined;
}

/** Whether what looks like a number, a list or a constant is one. Where the schema allows text, it must allow that too. */
function isMeant({ json, text, items, fields }: Literal, types: string[]): boolean {
  if (text !== undefined) return false;
  if (!types.includes('string')) return true;
  if (items || fields) return types.includes(items ? 'array' : 'object');
  if (json === 'null') return types.includes('null');
  if (json === 'true' || json === 'false') return types.includes('boolean');
  return types.includes('number') || (types.includes('integer') && /^-?\d+$/.test(json));
}

const typedSchema = z.object({
  type: z.union([z.string(), z.array(z.string())]).optional(),
  nullable: z.boolean().optional(),
  enum: z.array(z.unknown()).optional(),
  anyOf: z.array(z.unknown()).optional(),
  oneOf: z.array(z.unknown()).optional(),
});
const parametersSchema = z.object({ properties: z.record(z.string(), z.unknown()) });

/** The JSON types that a tool allows for an argument. Empty when it does not say. */
function typesOf(parameters: Json | undefined, key: string): string[] {
  const allowedBy = (schema: unknown): string[] => {
    const {
      type = [],
      nullable,
      enum: choices = [],
      anyOf = [],
      oneOf = [],
    } = typedSchema.safeParse(schema).data ?? {};
    return [
      type,
      nullable ? 'null' : [],
      choices.map((choice) => (choice === null ? 'null' : typeof choice)),
      [...anyOf, ...oneOf].flatMap(allowedBy),
    ].flat();
  };
  return allowedBy(parametersSchema.safeParse(parameters).data?.properties[key]);
}

function endOf(source: string, reply: string, at: number): number | undefined {
  const match = matchAt(compiled(source, 'y'), reply, at);
  return match ? at + match[0].length : undefined;
}

function compiled(source: string, flag: 'g' | 'y'): RegExp {
  return new RegExp(source, `u${flag}`);
}
