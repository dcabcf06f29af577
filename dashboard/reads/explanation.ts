/** Why a rollout has its reward and its advantage. Each stage gives its own reasons, from the rows that are read here. */
import { and, eq, getTableColumns, type SQL } from 'drizzle-orm';
import { compilePhase, taskOf, type CompiledPhase } from '../../activities/compile-phase.js';
import type { Db } from '../../db/connection.js';
import { isClosed, type PhaseKey } from '../../db/phases.js';
import { runNamed, type Run } from '../../db/runs.js';
import { advantages, problems, rewards, rollouts } from '../../db/schema.js';
import { ancestorsOf, rolloutsOf } from '../../spec/graph.js';
import { definitionOf, readsOf } from '../../spec/stages.js';
import type { Records } from '../../stages/explanation.js';
import { labelsOn } from './labels.js';
import { inPhase } from './phase.js';
import { summaryOf } from './rollout.js';

type Credit = typeof advantages.$inferSelect;

interface Subject {
  db: Db;
  run: Run;
  phase: PhaseKey;
  settings: CompiledPhase;
  rollout: typeof rollouts.$inferSelect;
}

const EXCLUSIONS: Record<NonNullable<Credit['excluded']>, string> = {
  'left out':
    'The round drew more problems than it needs, and this group was flat or was not needed. The update ignores it.',
  truncated: 'It was cut off, and with maskTruncated the update ignores it.',
  ungraded: 'It is ungraded, so the update ignores it.',
};

/** The stages that have recorded a reward or an advantage for it, in the order in which they did. */
export function readExplanation(db: Db, id: number) {
  const { run: runName, round, split } = summaryOf(db, id);
  const run = runNamed(db, runName);
  const settings = compilePhase(run.experiment, round, split);
  const [rollout] = db.select().from(rollouts).where(eq(rollouts.id, id)).all();
  const subject = { db, run, phase: { runId: run.id, round, split }, settings, rollout };
  const grades = db.select().from(rewards).where(eq(rewards.rolloutId, id)).all();
  const credits = db.select().from(advantages).where(eq(advantages.rolloutId, id)).all();

  const { graph } = settings;
  const stages = Object.keys(graph)
    .filter((name) => [...grades, ...credits].some(({ stage }) => stage === name))
    // A stage has more ancestors than any that it reads.
    .sort((a, b) => ancestorsOf(graph, a).length - ancestorsOf(graph, b).length)
    .map((name) => {
      const stage = graph[name];
      const explanation = definitionOf(stage).explain?.(recordsOf(subject, name), stage);
      if (!explanation) throw new Error(`The stage ${stage.do} has no \`explain\` in its definition.`);
      const { notes = [], sources = [] } = explanation;
      const uses = credits.filter((credit) => credit.stage === name).flatMap(notesOnUse);
      return { ...explanation, stage: name, does: stage.do, notes: [...notes, ...uses], sources };
    });
  return { stages, notes: notesOn(subject, credits.length > 0) };
}

function recordsOf({ db, phase, settings, rollout }: Subject, name: string): Records {
  const [{ name: id, text, columns, gold }] = db
    .select()
    .from(problems)
    .where(eq(problems.id, rollout.problemId))
    .all();
  const ofRound = (stage: string): SQL | undefined => and(inPhase(phase), eq(rollouts.stage, stage));
  const ofGroup = (stage: string): SQL | undefined =>
    and(ofRound(stage), eq(rollouts.problemId, rollout.problemId));
  const groupOf = (stage: string) =>
    db.select().from(rollouts).where(ofGroup(stage)).orderBy(rollouts.sample).all();
  return {
    rollout,
    gold,
    task: taskOf(settings, { id, text, columns }),
    maxTokens: settings.steps[rollout.stage].sampling.maxTokens,
    groupBehind: (stage) => groupOf(rolloutsOf(settings.graph, stage)),
    replies: () => groupOf(name),
    reward(stage = name, graded = rollout) {
      const own = and(eq(rewards.rolloutId, graded.id), eq(rewards.stage, stage));
      const [{ parts, outcome, detail, extra }] = db.select().from(rewards).where(own).all();
      return {
        parts,
        verdict: outcome ? { outcome, detail: detail ?? undefined } : undefined,
        extra: extra ?? undefined,
      };
    },
    credits: (of) =>
      db
        .select(getTableColumns(advantages))
        .from(rollouts)
        .innerJoin(advantages, and(eq(advantages.rolloutId, rollouts.id), eq(advantages.stage, name)))
        .where(of === 'group' ? ofGroup(rollout.stage) : ofRound(rollout.stage))
        .orderBy(rollouts.problemId, rollouts.sample)
        .all()
        .map((credit) => ({ ...credit, leftOut: credit.excluded === 'left out' })),
    label: () => labelsOn(db, settings.graph, phase, rollout.problemId).find(({ stage }) => stage === name),
  };
}

function notesOnUse({ excluded, learned }: Credit): string[] {
  return [...(excluded ? [EXCLUSIONS[excluded]] : []), ...(learned ? [] : ['No update reads this stage.'])];
}

function notesOn({ db, run, phase, rollout, settings }: Subject, hasAdvantage: boolean): string[] {
  const { graph, trains } = settings;
  if (graph[rollout.stage].do === 'judge')
    return ["This is a judge's reply. It is neither graded nor trained on."];
  if (!isClosed(db, phase)) return ['The round is not finished, so more may follow.'];
  if (!trains) return ['This is an evaluation, which has no advantages.'];
  if (hasAdvantage) return run.kind === 'replay' ? ['This is a replay, which trains nothing.'] : [];
  const readers = Object.keys(graph).filter((name) =>
    readsOf(graph[name]).some(({ stage }) => stage === rollout.stage),
  );
  return [
    `No stage gives it an advantage, so it is not trained on. It is read by ${readers.join(', ') || 'no stage'}.`,
  ];
}
