/** `task.tools`: the user's functions, which the policy calls. Whatever goes wrong in a call, the policy reads. */
import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import { parseExactly } from '../../methods/tool-calls/literal.js';
import { MAX_CALLS_PER_TURN } from '../../methods/tool-calls/read.js';
import type { Call, Message, ToolDescription } from '../../methods/vocabulary.js';
import { isPython } from './files.js';
import type { Source } from './protocol.js';
import { loadUserCode, type Closable, type CodeSettings, type UserCode } from './user-code.js';

interface Tools {
  descriptions: ToolDescription[];
  /** One result for each call. */
  answer: (calls: (Call | null)[]) => Promise<Message[]>;
}

const MAX_TOOLS = 128;
const MAX_RESULT_CHARACTERS = 100_000;
/** Each takes one call at a time, so that a call which hangs or crashes costs no other. They start as they are needed. */
const COPIES = Math.min(16, 2 * availableParallelism());

const UNREADABLE = 'Error: The call is not of the form that you were shown.';

const toolsSchema = z
  .array(
    z.object({
      name: z.string().regex(/^[\w.-]{1,64}$/),
      description: z.string(),
      parameters: z.record(z.string(), z.json()),
      run: z.literal('function'),
    }),
  )
  .min(1)
  .max(MAX_TOOLS)
  .refine((tools) => new Set(tools.map(({ name }) => name)).size === tools.length);

export function loadTools(reference: string, settings: CodeSettings): Promise<Tools & Closable> {
  return loadUserCode('tools', reference, settings, (code, list) =>
    toolsOf(code, describeTools(list, code.source), settings.timeout),
  );
}

function toolsOf(code: UserCode, tools: ToolDescription['function'][], timeoutSeconds: number): Tools {
  // The last is taken first, and it is the one that is loaded.
  const idle = [...Array.from({ length: COPIES - 1 }, () => code.copy()), code];
  const inTurn = pLimit(COPIES);
  const onIdleCopy = (work: (copy: UserCode) => Promise<string>): Promise<string> =>
    inTurn(() => {
      const copy = idle.pop() as UserCode;
      return work(copy).finally(() => idle.push(copy));
    });

  async function resultOf(call: Call | null): Promise<string> {
    if (call === null) return UNREADABLE;
    const tool = tools.find(({ name }) => name === call.name);
    if (!tool)
      return `Error: There is no such tool. The tools are ${tools.map(({ name }) => name).join(', ')}.`;
    return onIdleCopy(async (copy) => {
      // A file that no longer loads is the user's fault, and fails the run.
      if (!copy.isRunning) await copy.load();
      try {
        const given = isPython(code.source.file) ? call.arguments : parseExactly(call.arguments, BigInt);
        return String(await copy.call(tool.name, given));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        return `Error: The tool crashed, or did not finish within ${timeoutSeconds} s.`;
      }
    });
  }

  return {
    descriptions: tools.map((tool) => ({ type: 'function', function: tool })),
    async answer(calls) {
      const results =
        calls.length > MAX_CALLS_PER_TURN
          ? [`Error: A turn may make ${MAX_CALLS_PER_TURN} calls at most.`]
          : await Promise.all(calls.map(resultOf));
      return results.map((result, at) => ({
        role: 'tool',
        ...(calls[at] && { name: calls[at].name }),
        content: withinLimit(result),
      }));
    },
  };
}

function describeTools(list: unknown, { file, name }: Source): ToolDescription['function'][] {
  const tools = toolsSchema.safeParse(list).data;
  if (tools) return tools.map(({ run, ...described }) => described);
  const example = isPython(file)
    ? `${name} = [calculator]`
    : `export const ${name} = [{ name, description, parameters, run }]`;
  throw new InputError(
    `${file} needs a list of 1 to ${MAX_TOOLS} tools with different names. Write: ${example}`,
  );
}

/** The policy is told of a cut, so that it does not take a part for the whole. */
function withinLimit(result: string): string {
  if (result.length <= MAX_RESULT_CHARACTERS) return result;
  return `${result.slice(0, MAX_RESULT_CHARACTERS)}\n[The rest of the result is cut.]`;
}
