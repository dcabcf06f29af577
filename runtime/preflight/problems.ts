/** Checks that each problem of a split has what the stages will ask of it. The split is read once for all checks. */
import { problemsPerRound } from '../../activities/coordinator/schedule.js';
import { compilePhase, type CompiledPhase } from '../../activities/compile-phase.js';
import { stepsOf } from '../../activities/steps.js';
import type { RunKind } from '../../db/schema.js';
import { InputError } from '../../system/errors.js';
import { sum } from '../../methods/statistics.js';
import type { Problem, TaskTraits } from '../../methods/vocabulary.js';
import type { Experiment } from '../../spec/experiment.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { rotationOf, stagesOf, turnsOf } from '../../spec/graph.js';
import { TRAIN } from '../../spec/names.js';
import { noSignalWarnings } from '../../spec/no-signal.js';
import type { TaskSettings } from '../../spec/task.js';
import { unusedInGrading, unusedSettings } from '../../spec/unused.js';
import { createTask } from '../../tasks/create-task.js';
import type { Row, Split } from '../../tasks/data/split.js';
import { unusedColumnWarnings } from '../../tasks/data/unused-columns.js';
import type { Task } from '../../tasks/task.js';
import { refuseTargets, taskWarnings } from '../../tasks/warnings.js';
import { setsOf } from './data.js';
import { requireGoldLabel, requireScorableLabels } from './labels.js';
import type { CheckedPolicy } from './models.js';
import { PromptCheck, readingsOf, type PromptSizes, type Reading } from './prompts.js';

export type CheckedReading = Omit<Reading, 'promptOf'> & PromptSizes & { split: string };

export interface CheckedSplit {
  readings: CheckedReading[];
  warnings: string[];
  traits: TaskTraits;
}

/** A phase's plan must fit one Temporal payload. */
const MAX_SHARDS_PER_PHASE = 8000;

const NO_ATTEMPT = { text: '', stop: 'end', answer: null, formatted: false } as const;

export async function checkSplit(
  experiment: Experiment,
  { name, split }: { name: string; split: Split },
  policies: Record<string, CheckedPolicy>,
): Promise<CheckedSplit> {
  const phase = compilePhase(experiment, 1, name);
  requireFewShards(phase, split);
  if (!phase.mix)
    return checkRows(
      phase,
      { name, taskSettings: phase.task, rows: split.rows, images: split.images },
      policies,
    );

  const sets: CheckedSplit[] = [];
  for (const [set, { task: taskSettings }] of Object.entries(phase.mix)) {
    const rows = setsOf(split).get(set)?.rows;
    // A screen's draw may miss a set.
    if (!rows) continue;
    sets.push(await checkRows(phase, { name: set, taskSettings, rows, images: split.images }, policies));
  }
  return sets.reduce(joined);
}

function joined(first: CheckedSplit, next: CheckedSplit): CheckedSplit {
  const [a, b] = [first.traits, next.traits];
  return {
    readings: first.readings.map((reading, at) => ({
      ...reading,
      mostTokens: Math.max(reading.mostTokens, next.readings[at].mostTokens),
    })),
    warnings: [...first.warnings, ...next.warnings],
    traits: {
      hasReward: a.hasReward || b.hasReward,
      hasTurns: a.hasTurns || b.hasTurns,
      comparesWholeTexts: a.comparesWholeTexts || b.comparesWholeTexts,
      writesMessages: a.writesMessages && b.writesMessages,
    },
  };
}

/** The rows that share one task. Messages call them `name`. */
async function checkRows(
  phase: CompiledPhase,
  split: { name: string; taskSettings: TaskSettings; rows: Iterable<Row>; images: Split['images'] },
  policies: Record<string, CheckedPolicy>,
): Promise<CheckedSplit> {
  const { name, taskSettings } = split;
  const task = await createTask(taskSettings);
  try {
    if (task.dialogue && split.images.size > 0) requireTurnsWithImages(phase);
    const fromData = stagesOf(phase.graph, 'generate').filter(([, { from }]) => from === 'data');
    const needsGold =
      (!task.reward && stagesOf(phase.graph, 'verify').length > 0) ||
      stagesOf(phase.graph, 'peer-grade').some(([, { label }]) => label === 'majority-wrong');
    const rewriteColumns = stagesOf(phase.graph, 'rephrase').flatMap(([stage, { column }]) =>
      column === undefined ? [] : { stage, column },
    );
    const checks = distinctReadings(phase, task).map(
      (reading) => new PromptCheck(reading, { name, images: split.images }, policies[reading.policy]),
    );
    for (const row of split.rows) {
      for (const source of rewriteColumns) requireRewriteColumn(source, row.problem);
      if (needsGold && row.gold.answer === null) await requireOtherCheck(phase, task, row);
      if (task.labels) await requireGoldLabel(name, task, row, fromData.length > 0);
      else for (const [, { completion }] of fromData) task.demonstration(row.problem, row.gold, completion);
      for (const check of checks) await check.add(row.problem);
    }

    const readings: CheckedReading[] = [];
    for (const check of checks) {
      const { promptOf, ...reading } = check.reading;
      readings.push({ ...reading, ...(await check.finish()), split: phase.split });
    }
    if (task.labels) await requireScorableLabels(task, readings, phase, policies);
    const promptOf = async (problem: Problem): Promise<string> =>
      (await task.prompt(problem)).messages.map(({ content }) => content).join('\n');
    const warnings = [
      ...(await unusedColumnWarnings(split.rows, name, promptOf)),
      ...taskWarnings(taskSettings, task, split.rows).map((warning) => `In ${name}, ${warning}`),
    ];
    const [first] = split.rows;
    return { readings, warnings, traits: await task.traits(first.problem) };
  } finally {
    await task.close();
  }
}

/** What a run will not use, and why it cannot learn. `traits` are those of the training task. */
export function recipeWarnings(loaded: LoadedExperiment, kind: RunKind, traits: TaskTraits): string[] {
  if (kind === 'evaluation' || loaded.experiment.rounds === 0) return [];
  if (kind === 'replay') return unusedInGrading(loaded, traits);
  return [...unusedSettings(loaded, traits), ...noSignalWarnings(loaded.experiment, traits)];
}

/** Refuses a new run that would not train on what its settings say. A run that has begun goes on as it was. */
export function checkNewTraining({ stages, task, data }: Experiment, split: Split, traits: TaskTraits): void {
  const { mix } = data.train;
  const sets = mix
    ? Object.entries(mix).map(([name, set]) => ({
        name,
        task: set.task,
        rows: setsOf(split).get(name)?.rows ?? [],
      }))
    : [{ name: TRAIN, task, rows: split.rows }];
  const verifies = stagesOf(stages, 'verify').length > 0;
  const rewriter = stagesOf(stages, 'generate')
    .flatMap(([, { problems }]) => problems ?? [])
    .at(0);
  for (const set of sets) {
    const { kind, module, reward, template = '{problem}' } = set.task;
    if (verifies && kind !== 'code' && !set.task.labels && (module ?? reward) === undefined)
      refuseTargets(set.name, set.rows);
    if (rewriter === undefined || template.includes('{problem}') || traits.writesMessages) continue;
    throw new InputError(
      `No policy would read what ${rewriter} writes, since task.template lacks {problem}. ` +
        'Put it in, and name its column under fields.problem.',
    );
  }
}

/** Policies that take turns read at different stages from round to round. */
function distinctReadings({ experiment, graph, split }: CompiledPhase, task: Task): Reading[] {
  const all = rotationOf(graph).flatMap((round) => readingsOf(compilePhase(experiment, round, split), task));
  return all.filter(
    ({ stage, policy }, index) =>
      all.findIndex((other) => other.stage === stage && other.policy === policy) === index,
  );
}

/** A server that is sent images renders the prompt itself, so no tokens can be added to it. */
function requireTurnsWithImages({ experiment, graph }: CompiledPhase): void {
  const authors = stagesOf(graph, 'generate').flatMap(([, stage]) => turnsOf(stage));
  const served = authors.find((policy) => experiment.policies[policy].sampler.engine !== 'torch');
  if (served === undefined) return;
  throw new InputError(
    `policies.${served}: Only the torch sampler takes several turns on images. Sample with it, or remove task.tools and \`respond\`.`,
  );
}

function requireFewShards(phase: CompiledPhase, { rows }: Split): void {
  const problems = phase.trains ? problemsPerRound(phase.experiment) : rows.length;
  const shards = sum(stepsOf(phase, problems).map((step) => step.shards.length));
  if (shards <= MAX_SHARDS_PER_PHASE) return;
  throw new InputError(
    `One pass over ${phase.split} would take ${shards} shards, and the limit is ${MAX_SHARDS_PER_PHASE}. ` +
      'Raise sampling.shardSize, or take fewer problems.',
  );
}

/** A problem without a gold answer needs another way to be judged, such as a program's tests. */
async function requireOtherCheck(
  { split, trains }: CompiledPhase,
  task: Task,
  { problem, gold }: Row,
): Promise<void> {
  if ((await task.check(problem, gold, NO_ATTEMPT)) !== null) return;
  const alternative = trains
    ? 'choose a method that needs none, such as co-rl'
    : 'evaluate on a file that has only the rows with gold';
  throw new InputError(
    `Problem ${problem.id} of ${split} has no gold answer to verify against. ` +
      `Name the column under fields.gold, fill it in, or ${alternative}.`,
  );
}

function requireRewriteColumn({ stage, column }: { stage: string; column: string }, problem: Problem): void {
  if (column in problem.columns) return;
  throw new InputError(
    `${stage} reads rewrites from the column "${column}", which problem ${problem.id} lacks. ` +
      `It has: ${Object.keys(problem.columns).join(', ')}.`,
  );
}
