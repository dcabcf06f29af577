/** Turns a problem into messages: the system prompt, the few-shot turns, the problem in its chat, and a rival's summary. */
import { InputError } from '../system/errors.js';
import type { Columns, Message, Problem, Prompt } from '../methods/vocabulary.js';
import type { TaskSettings } from '../spec/task.js';
import { passagesOf } from './data/context.js';
import { chatContextOf } from './data/conversation.js';
import { defaultSystem } from './format.js';
import type { Kind } from './kind.js';
import { fillKnownColumns, fillTemplate, isConstant } from './template.js';

const RIVAL_TEMPLATE =
  '{problem}\n\nA rival made this attempt, which may be wrong:\n{summary}\n\n' +
  'Write your own solution to the problem, with your own answer.';

export async function buildPrompt(
  settings: TaskSettings,
  kind: Kind,
  problem: Problem,
  rivalSummary?: string,
): Promise<Prompt> {
  const posed = await kind.pose(problem);
  const written = typeof posed === 'string' ? conversationFor(settings, kind, problem, posed) : posed;
  const last = typeof posed === 'string' ? undefined : posed.at(-1);
  const prefill = last?.role === 'assistant' ? last.content : undefined;
  if (prefill !== undefined && kind.respond)
    throw new InputError("A prompt for several turns cannot end with the assistant's message. Remove it.");
  const messages = prefill === undefined ? written : written.slice(0, -1);
  return {
    messages: rivalSummary === undefined ? messages : withRival(settings, problem, messages, rivalSummary),
    chatTemplate: settings.chatTemplate,
    ...(rivalSummary !== undefined && { untrusted: [rivalSummary] }),
    ...(prefill !== undefined && { prefill }),
    ...(kind.tools && { tools: kind.tools }),
  };
}

function conversationFor(settings: TaskSettings, kind: Kind, problem: Problem, posed: string): Message[] {
  const { examples } = settings;
  const template = kind.template ?? settings.template;
  const values = (): Columns => ({ ...problem.columns, problem: posed });
  const { before, after } = chatContextOf(problem);
  const own = before.at(0)?.role === 'system' ? before[0].content : undefined;
  const question = template === undefined ? posed : fillTemplate(template, values());
  const system = systemPromptOf(settings, kind, values, own);
  const messages: Message[] = system === '' ? [] : [{ role: 'system', content: system }];
  // Examples have no columns, so they are shown as they are written, without the template.
  for (const example of examples)
    messages.push({ role: 'user', content: example.problem }, { role: 'assistant', content: example.answer });
  const passages = unshownPassages(settings, problem, system + question);
  const content = passages.length > 0 ? [...passages, question].join('\n\n') : question;
  return [...messages, ...before.slice(own === undefined ? 0 : 1), { role: 'user', content }, ...after];
}

/** The data's `own` system prompt takes the place of the kind's, and follows one that the settings ask for. */
function systemPromptOf(
  { system, format }: TaskSettings,
  kind: Kind,
  values: () => Columns,
  own?: string,
): string {
  const usual = own !== undefined && format === 'plain' ? '' : defaultSystem(format, kind);
  const text = system ?? usual;
  // JSON Lines often leave out a column where it would be empty.
  const set = isConstant(text) ? text : fillKnownColumns(text, { system: null, ...values() });
  if (own === undefined || set.includes(own)) return set;
  return set === '' ? own : `${set}\n\n${own}`;
}

/** A template or a module says for itself which columns the policy reads. */
function unshownPassages({ template, module }: TaskSettings, problem: Problem, shown: string): string[] {
  if (template !== undefined || module !== undefined) return [];
  return passagesOf(problem).filter((text) => !shown.includes(text));
}

function withRival(
  { rivalTemplate = RIVAL_TEMPLATE }: TaskSettings,
  { columns }: Problem,
  messages: Message[],
  summary: string,
): Message[] {
  // Each piece is filled once, so that braces in the problem or the summary stay text.
  const challenge = (problem: string): string =>
    rivalTemplate
      .split(/(\{problem\}|\{summary\})/)
      .map((piece) => fillKnownColumns(piece, { ...columns, problem, summary }))
      .join('');
  const last = messages.findLastIndex(({ role }) => role === 'user');
  if (last < 0) return [...messages, { role: 'user', content: challenge('').trim() }];
  return messages.with(last, { role: 'user', content: challenge(messages[last].content) });
}
