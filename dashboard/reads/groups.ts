/** The groups that answered one problem in one phase, with all that later stages said of them. */
import { and, desc, eq, inArray, lte, type SQL } from 'drizzle-orm';
import { alias } from 'drizzle-orm/sqlite-core';
import type { CompiledPhase } from '../../activities/compile-phase.js';
import type { Db } from '../../db/connection.js';
import type { PhaseKey } from '../../db/phases.js';
import { turnsWhere } from '../../db/rollouts.js';
import { advantages, prompts, rewards, rewrites, rollouts } from '../../db/schema.js';
import { rolloutsOf, stagesOf } from '../../spec/graph.js';
import type { Graph } from '../../spec/stages.js';
import { labelsOn } from './labels.js';
import { inPhase } from './phase.js';
import { votesOf } from './votes.js';

type Grade = Pick<typeof rewards.$inferSelect, 'stage' | 'parts' | 'detail'>;

export function groupsOn(db: Db, settings: CompiledPhase, phase: PhaseKey, problemId: number) {
  const { graph } = settings;
  const cast = labelsOn(db, graph, phase, problemId);
  const judges = stagesOf(graph, 'judge').map(([name]) => name);
  return [...draftsThenChallenges(graph), ...judges].flatMap((name) => {
    const ofGroup = and(inPhase(phase), eq(rollouts.stage, name), eq(rollouts.problemId, problemId));
    const group = rolloutsWhere(db, graph, ofGroup);
    if (group.length === 0) return [];
    const stage = graph[name];
    const { rival = null, problems: rephraser } = stage.do === 'generate' ? stage : {};
    const comparesPairs = stage.do === 'judge' && stage.mode === 'pairs';
    const rewrite = rephraser === undefined ? undefined : rewriteOf(db, phase, rephraser, problemId);
    return {
      stage: name,
      policy: stage.do === 'judge' ? stage.policy : settings.steps[name].author,
      role: roleOf(graph, name),
      /** For a judge's replies: the stage whose rollouts they judge. */
      judged: stage.do === 'judge' ? stage.rollouts : null,
      /** The stage whose drafts it challenges. */
      rival,
      rewrite: rewrite?.text ?? null,
      /** Why the rewrite was not used. */
      fallback: rewrite?.fallback ?? null,
      votes: votesOf(group),
      labels: cast.filter(
        (label) => !Object.hasOwn(graph, label.stage) || rolloutsOf(graph, label.stage) === name,
      ),
      rollouts: group.map((rollout) => ({
        ...rollout,
        /** The sample that a judge of pairs was shown second. A pair's two orders are next to each other. */
        second: comparesPairs ? (group.at(rollout.sample ^ 1)?.draft ?? null) : null,
      })),
    };
  });
}

/** The generate stages, each followed by those that challenge it. */
export function draftsThenChallenges(graph: Graph, rival?: string): string[] {
  return stagesOf(graph, 'generate')
    .filter(([, stage]) => stage.rival === rival)
    .flatMap(([name]) => [name, ...draftsThenChallenges(graph, name)]);
}

export function roleOf(graph: Graph, name: string): 'judge' | 'challenger' | 'drafter' | null {
  if (graph[name].do === 'judge') return 'judge';
  const generators = stagesOf(graph, 'generate');
  if (generators.some(([other, { rival }]) => other === name && rival !== undefined)) return 'challenger';
  return generators.some(([, { rival }]) => rival === name) ? 'drafter' : null;
}

/** One rollout's grades. A rival's grade repeats the parts of the grade that it builds on, and here does not. */
export function ownGrades(graph: Graph, grades: Grade[]): Grade[] {
  return grades.map(({ stage: name, parts, detail }) => {
    const stage = graph[name];
    const base = grades.find((other) => stage.do === 'rival-grade' && other.stage === stage.rewards);
    if (!base) return { stage: name, parts, detail };
    const added = Object.entries(parts).filter(([part]) => !Object.hasOwn(base.parts, part));
    return { stage: name, parts: Object.fromEntries(added), detail: null };
  });
}

function rolloutsWhere(db: Db, graph: Graph, condition: SQL | undefined) {
  const drafts = alias(rollouts, 'drafts');
  const { id, sample, text, tokens, stop, answer, correct, leaked } = rollouts;
  const rows = db
    .select({
      id,
      sample,
      text,
      tokens,
      stop,
      answer,
      correct,
      leaked,
      prompt: prompts.text,
      /** The sample of the draft that it read, or of the rollout that a judge was shown first. */
      draft: drafts.sample,
    })
    .from(rollouts)
    .innerJoin(prompts, eq(prompts.id, rollouts.promptId))
    .leftJoin(drafts, eq(drafts.id, rollouts.rivalId))
    .where(condition)
    .orderBy(sample)
    .all();
  const ids = rows.map((row) => row.id);
  const grades = db.select().from(rewards).where(inArray(rewards.rolloutId, ids)).all();
  const credits = db
    .select()
    .from(advantages)
    .where(inArray(advantages.rolloutId, ids))
    .orderBy(desc(advantages.learned))
    .all();
  const conversations = turnsWhere(db, condition);

  return rows.map((row) => {
    const credit = credits.find(({ rolloutId }) => rolloutId === row.id);
    return {
      ...row,
      turns: conversations.get(row.id) ?? null,
      grades: ownGrades(
        graph,
        grades.filter(({ rolloutId }) => rolloutId === row.id),
      ),
      credit: credit
        ? { reward: credit.reward, advantage: credit.advantage, excluded: credit.excluded }
        : null,
    };
  });
}

/** A rephrase stage writes a problem once, and a custom stage in every round. */
function rewriteOf(db: Db, { runId, round }: PhaseKey, stage: string, problemId: number) {
  const made = and(eq(rewrites.runId, runId), eq(rewrites.problemId, problemId), eq(rewrites.stage, stage));
  return db
    .select({ text: rewrites.text, fallback: rewrites.fallback })
    .from(rewrites)
    .where(and(made, lte(rewrites.round, round)))
    .orderBy(desc(rewrites.round))
    .get();
}
