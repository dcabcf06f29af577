/** Loads a custom stage's function, and checks all that it returns and reports. */
import pLimit from 'p-limit';
import * as z from 'zod';
import { InputError, messageOf } from '../../system/errors.js';
import { MAX_REWARD } from '../../methods/outputs.js';
import type { Gold, Json } from '../../methods/vocabulary.js';
import type { SameAnswer } from '../../methods/vote.js';
import type { Answer, Callback } from './protocol.js';
import { MAX_METRICS } from './results.js';
import { wholeRow } from './row.js';
import type { RoundCall, StageCall } from './stage-module.js';
import { asRoundResult, CHECKS, type StageResults } from './stage-results.js';
import { loadUserCode, type Closable, type UserCode } from './user-code.js';

export interface StageRequest {
  /** The stage's name, for errors. */
  stage: string;
  data: Pick<StageCall<object, unknown>, 'problem' | 'rollouts' | 'inputs' | 'options' | 'round' | 'policy'>;
  gold?: Gold;
  seed: number;
  same: SameAnswer;
}

/** What the function passed to `metric` and `label`. */
export interface Reports {
  metrics: Record<string, number[]>;
  label?: string | null;
}

export type Writable = keyof StageResults;
export type Returned<Kind extends Writable> = Reports & { result: StageResults[Kind] };

export interface RoundRequest {
  stage: string;
  data: Pick<RoundCall<object, unknown, Json>, 'memory' | 'options' | 'round' | 'policy'>;
  seed: number;
  problems: StageRequest[];
}

/** The function in each scope. `writes` says what it must return. */
interface StageFunctions {
  forProblem: <Kind extends Writable>(writes: Kind, request: StageRequest) => Promise<Returned<Kind>>;
  forRound: <Kind extends Writable>(
    writes: Kind,
    request: RoundRequest,
  ) => Promise<{ values: Returned<Kind>[]; memory?: Json }>;
}

export type LoadedStage = StageFunctions & Closable;

const answer = z.string().nullable();
const metricName = z.string().regex(/^[\w@.-][\w@./-]{0,63}$/);
const metricValue = z.union([z.number().min(-MAX_REWARD).max(MAX_REWARD), z.boolean()]).nullable();

export function loadStage(
  module: string,
  settings: Parameters<typeof loadUserCode>[2],
): Promise<LoadedStage> {
  return loadUserCode('stage', module, settings, (code, type) => {
    if (type === 'function') return checkedFunctions(code);
    const { file, name } = code.source;
    const example = name === 'default' ? 'export default' : `export const ${name} =`;
    throw new InputError(`${file} has no function for its stage. Write: ${example} ({ rollouts }) => …`);
  });
}

function checkedFunctions(code: UserCode): StageFunctions {
  const { name } = code.source;
  const blame = code.blame(name);
  // Calls go one at a time, so that a callback, a hang or a crash belongs to one of them.
  const inTurn = pLimit(1);

  function call(
    writes: Writable,
    problems: StageRequest[],
    reports: Reports[],
    args: unknown[],
  ): Promise<unknown> {
    return inTurn(() => {
      const callbacks = problems.map(({ same }, at) => callbacksOf(same, reports[at], writes === 'rewards'));
      code.onCallback = (callback) => callbacks[callback.problem ?? 0](callback);
      return code.call(name, ...args);
    });
  }

  return {
    forProblem: (writes, request) =>
      failingAs(onProblem(request), async () => {
        const reports: Reports = { metrics: {} };
        const result = await call(writes, [request], [reports], [dataOf(request), request.seed]);
        return { ...reports, result: CHECKS[writes](result, request.data.rollouts, blame) };
      }),

    async forRound(writes, { stage, data, seed, problems }) {
      const metrics = {};
      const reports = problems.map((): Reports => ({ metrics }));
      const args = [
        { ...data, problems: problems.map(dataOf) },
        seed,
        problems.map((problem) => problem.seed),
      ];
      const { values, memory } = await failingAs(
        `The stage ${stage} failed in round ${data.round}.`,
        async () => asRoundResult(await call(writes, problems, reports, args), problems.length, blame),
      );
      const checked = problems.map((request, at) => ({
        ...reports[at],
        // The round's metrics are stored once, with its first problem.
        metrics: at === 0 ? metrics : {},
        result: CHECKS[writes](values[at], request.data.rollouts, (fault) =>
          placed(onProblem(request), blame(fault)),
        ),
      }));
      return { values: checked, memory };
    },
  };
}

function dataOf({ data, gold }: StageRequest): object {
  return { ...data, ...(gold && { gold: gold.answer, columns: wholeRow(data.problem, gold) }) };
}

function onProblem({ stage, data }: StageRequest): string {
  return `The stage ${stage} failed on problem ${data.problem.id}.`;
}

function placed(place: string, error: Error): InputError {
  return new InputError(`${place} ${error.message}`);
}

async function failingAs<Result>(place: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof InputError ? placed(place, error) : error;
  }
}

/** A fault is thrown inside the user's function, so that the error names the line of the call. */
function callbacksOf(
  same: SameAnswer,
  reports: Reports,
  writesRewards: boolean,
): (callback: Callback) => Answer {
  const callbacks: Record<string, (args: unknown[]) => unknown> = {
    same(args) {
      const [one, other] = argumentsOf(
        z.tuple([answer, answer]),
        args,
        'same takes two answers, each text or null.',
      );
      return one !== null && other !== null && same(one, other);
    },
    label(args) {
      if (!writesRewards) throw new InputError('Only a stage that writes rewards may call label.');
      [reports.label] = argumentsOf(z.tuple([answer]), args, 'label takes an answer as text, or null.');
    },
    metric(args) {
      const usage = `metric takes a name of up to 64 letters, digits and "_-./@", and a finite number within ±${MAX_REWARD}, or null.`;
      const [name, value] = argumentsOf(z.tuple([metricName, metricValue]), args, usage);
      const values = (reports.metrics[`custom/${name}`] ??= []);
      if (value !== null) values.push(Number(value));
      if (Object.keys(reports.metrics).length > MAX_METRICS) {
        throw new InputError(`A stage may report ${MAX_METRICS} metrics. Use fewer names.`);
      }
    },
  };
  return ({ callback, args }) => {
    try {
      return { result: callbacks[callback](args) };
    } catch (error) {
      return { fault: messageOf(error) };
    }
  };
}

function argumentsOf<Args>(schema: z.ZodType<Args>, args: unknown[], usage: string): Args {
  const parsed = schema.safeParse(args);
  if (parsed.success) return parsed.data;
  throw new InputError(`${usage} It was given ${args.map(String).join(', ').slice(0, 200)}.`);
}
