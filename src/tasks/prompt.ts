/** Turns a problem into messages: the system prompt, the few-shot turns, the problem and a rival's summary. */
import type { Message, Problem, Prompt } from '../methods/vocabulary.js';
import type { TaskSettings } from '../spec/task.js';
import { defaultSystem } from './format.js';
import type { Kind } from './kind.js';
import { fillTemplate } from './template.js';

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
  const messages =
    typeof posed === 'string' ? [...preamble(settings, kind), question(settings, posed, problem)] : posed;
  return {
    messages: rivalSummary === undefined ? messages : withRival(settings, messages, rivalSummary),
    chatTemplate: settings.chatTemplate,
  };
}

/** Examples have no columns, so they are shown as they are written, without the template. */
function preamble(settings: TaskSettings, kind: Kind): Message[] {
  const system = settings.system ?? defaultSystem(settings.format, kind);
  const turns = settings.examples.flatMap(({ problem, answer }): Message[] => [
    { role: 'user', content: problem },
    { role: 'assistant', content: answer },
  ]);
  return system === '' ? turns : [{ role: 'system', content: system }, ...turns];
}

function question({ template }: TaskSettings, posed: string, problem: Problem): Message {
  const content = template === undefined ? posed : fillTemplate(template, posed, problem.columns);
  return { role: 'user', content };
}

function withRival(
  { rivalTemplate = RIVAL_TEMPLATE }: TaskSettings,
  messages: Message[],
  summary: string,
): Message[] {
  // In one pass, so that braces in the problem or the summary stay text.
  const challenge = (problem: string): string =>
    rivalTemplate.replace(/\{problem\}|\{summary\}/g, (slot) => (slot === '{problem}' ? problem : summary));
  const last = messages.findLastIndex(({ role }) => role === 'user');
  if (last < 0) return [...messages, { role: 'user', content: challenge('').trim() }];
  return messages.with(last, { role: 'user', content: challenge(messages[last].content) });
}
