/**
 * The public face of the database. A view may gain columns but never lose one. docs/sql.md is generated from
 * the views' doc comments.
 */
import { sql } from 'drizzle-orm';
import { sqliteView } from 'drizzle-orm/sqlite-core';

// A host records a heartbeat for its runs every few seconds, so any SQLite client can tell when it has died.
/**
 * - `run`: Its name.
 * - `method`: The method's name, or `stages` for a graph written by hand.
 * - `status`: `queued`, `running`, `paused`, `interrupted` (its host ended), `completed`, `failed` or `cancelled`.
 * - `rounds_done`: The last round that it finished.
 * - `seed`: The experiment's seed.
 * - `settings`: The experiment with every default filled in, as JSON: `settings ->> '$.sampling.group'`.
 * - `parent`: The run that it was forked from, replays or evaluates.
 * - `fork_round`: The parent's round whose checkpoints it began with.
 * - `kind`: `training`, `evaluation` (from `eval`, `screen` and `predict`) or `replay`.
 * - `rounds`: The round at which it is to end.
 * - `reason`: Why it failed, or why the guard stopped it or rolled it back.
 * - `sweep`: The sweep that it belongs to. A rollback's fork takes its parent's place there.
 * - `variant`: What sets it apart within that sweep, less the seed.
 * - `pins`: The models' revisions, and hashes of the problems and of your code, as JSON.
 * - `version`: Of cohort, when the run began.
 * - `build`: The build id of the code that last ran it.
 * - `created`: When it was created.
 */
export const runHistory = sqliteView('run_history', {}).as(sql`
  SELECT runs.name AS run, runs.experiment ->> 'method' AS method,
    CASE WHEN runs.status = 'running' AND julianday('now') - julianday(runs.seen_at) > 30.0 / 86400
      THEN 'interrupted' ELSE runs.status END AS status,
    runs.rounds_done, runs.experiment ->> 'seed' AS seed, runs.experiment AS settings, parents.name AS parent,
    CASE WHEN runs.kind <> 'replay' AND (parents.id IS NOT NULL OR runs.first_round > 0)
      THEN runs.first_round END AS fork_round,
    runs.kind, runs.experiment ->> 'rounds' AS rounds, runs.reason, sweeps.name AS sweep, runs.variant,
    runs.pins, runs.version, runs.created_at AS created, runs.build
  FROM runs
  LEFT JOIN runs AS parents ON parents.id = runs.parent_id
  LEFT JOIN sweeps ON sweeps.id = runs.sweep_id`);

/**
 * Runs with the same problems share one copy, listed under each. A screen has the splits `screen` and `votes`.
 *
 * - `run`, `split`, `problem_id`: The key. A split is `train` or an evaluation set's name.
 * - `problem`: Its text.
 * - `gold`: The data set's answer, if it has one.
 * - `columns`: The row's columns, less those that give the answer away, as JSON.
 * - `gold_columns`: Those withheld, as JSON.
 * - `images`: The artifact ids of its images, as JSON; or null.
 */
export const problemHistory = sqliteView('problem_history', {}).as(sql`
  SELECT runs.name AS run, split, problems.name AS problem_id, text AS problem, gold, columns,
    gold_columns, images
  FROM splits
  JOIN runs ON runs.id = run_id
  JOIN problems ON problems.set_id = splits.set_id`);

/**
 * A `rephrase` stage has a row for each problem, and a custom stage one for each round too.
 *
 * - `run`, `stage`, `problem_id`: The stage that wrote it, and a training problem.
 * - `round`: The round that first needed it.
 * - `rewrite`: The text shown in place of the problem.
 * - `fallback`: Why the problem was shown as it was: `empty`, `cut off` or `lost a number`; or null.
 */
export const rewriteHistory = sqliteView('rewrite_history', {}).as(sql`
  SELECT runs.name AS run, round, stage, problems.name AS problem_id, rewrites.text AS rewrite, fallback
  FROM rewrites
  JOIN problems ON problems.id = problem_id
  JOIN runs ON runs.id = run_id`);

/**
 * Every rollout that was sampled, whether or not it was learned from. In training, round R samples from the
 * checkpoint of round R − 1. An evaluation at round R samples from that of round R.
 *
 * - `id`: Unique in the workspace. Other views call it `rollout_id`.
 * - `run`, `round`, `split`, `stage`, `problem_id`: Its group.
 * - `sample`: Its place in the group, from 0.
 * - `policy`: Who wrote it.
 * - `prompt`: What the policy read, with its chat template.
 * - `text`: What it wrote.
 * - `tokens`: How many tokens that is.
 * - `stop`: `end`; `length` if it was cut off at the cap; `refusal` if a server declined or withheld it.
 * - `answer`: The answer read from the text, or null.
 * - `formatted`: Whether it keeps to the task's format.
 * - `label`: The pseudo-label that it was graded against, if any.
 * - `reward`, `advantage`: Those that the update used. Null in an evaluation, and for a policy that only votes.
 *   `reward` is also null if ungraded.
 * - `excluded`: Why the update ignored it: `left out`, `truncated` or `ungraded`; or null.
 * - `correct`: By gold, even where no grader saw gold. Null without gold, or if the grader failed.
 * - `entropy`, `certainty`: The means over its tokens of entropy and self-certainty, if the sampler gives them.
 * - `rival_id`: For a challenge, the `id` of the draft that it read. For a judge's reply, that of the rollout
 *   shown first.
 * - `leaked`: For a challenge, whether the draft's summary gave an answer away.
 */
export const rolloutHistory = sqliteView('rollout_history', {}).as(sql`
  SELECT rollouts.id, runs.name AS run, round, rollouts.stage, policy, rollouts.split,
    problems.name AS problem_id, sample, prompts.text AS prompt, rollouts.text, tokens, stop, answer,
    label, reward, advantage, correct, rival_id, excluded, formatted, entropy, certainty, leaked
  FROM rollouts
  JOIN runs ON runs.id = rollouts.run_id
  LEFT JOIN problems ON problems.id = rollouts.problem_id
  LEFT JOIN prompts ON prompts.id = prompt_id
  LEFT JOIN advantages ON advantages.rollout_id = rollouts.id AND learned`);

/**
 * - `run`, `round`, `rollout_id`: The rollout.
 * - `prompt_ids`, `token_ids`: The tokens of its prompt and of its text, as blobs of integers.
 * - `log_probs`: The sampler's log-probability of each of `token_ids`, as a blob of floats. NaN for a token that
 *   the policy did not sample.
 */
export const tokenHistory = sqliteView('token_history', {}).as(sql`
  SELECT runs.name AS run, round, rollout_id, prompts.token_ids AS prompt_ids, ids AS token_ids, log_probs
  FROM tokens
  JOIN rollouts ON rollouts.id = rollout_id
  JOIN runs ON runs.id = rollouts.run_id
  LEFT JOIN prompts ON prompts.id = prompt_id`);

/**
 * A row for each message that follows the prompt of a conversation. Other rollouts have none.
 *
 * - `run`, `round`, `rollout_id`: The rollout.
 * - `turn`: Its place, from 0.
 * - `role`, `text`: `assistant` for the policy's own turns, and `tool` or `user` for the replies.
 * - `tokens`: How many of the rollout's tokens it has. Of several replies at once, the first has all.
 */
export const turnHistory = sqliteView('turn_history', {}).as(sql`
  SELECT runs.name AS run, round, rollout_id, turn, role, turns.text, turns.tokens
  FROM turns
  JOIN rollouts ON rollouts.id = rollout_id
  JOIN runs ON runs.id = run_id`);

/**
 * A row for each part of each reward.
 *
 * - `run`, `round`, `rollout_id`: The rollout.
 * - `stage`: The stage that graded it.
 * - `part`, `value`: Such as `correctness` or `format`. A reward is the sum of its parts.
 * - `outcome`: From `verify`: `right`, `wrong`, `no-answer`, or `failed` if the grader itself did.
 * - `detail`: Why the grader failed, or what a program printed.
 * - `extra`: What your reward logged about the rollout, as JSON.
 */
export const rewardHistory = sqliteView('reward_history', {}).as(sql`
  SELECT runs.name AS run, round, rewards.stage, rollout_id, part.key AS part, part.value, outcome, detail,
    extra
  FROM rewards
  JOIN rollouts ON rollouts.id = rollout_id
  JOIN runs ON runs.id = run_id
  LEFT JOIN json_each(parts) AS part`);

/**
 * - `run`, `round`, `rollout_id`: The rollout.
 * - `stage`: Any `credit` stage, including one that no update reads.
 * - `reward`, `advantage`, `excluded`: As in `rollout_history`, by this stage.
 */
export const advantageHistory = sqliteView('advantage_history', {}).as(sql`
  SELECT runs.name AS run, round, advantages.stage, rollout_id, reward, advantage, excluded
  FROM advantages
  JOIN rollouts ON rollouts.id = rollout_id
  JOIN runs ON runs.id = run_id`);

/**
 * - `run`, `round`, `rollout_id`: The rollout.
 * - `stage`: The `embed` stage. Embeddings made only for metrics are not kept.
 * - `vector`: A blob of floats.
 */
export const embeddingHistory = sqliteView('embedding_history', {}).as(sql`
  SELECT runs.name AS run, round, embeddings.stage, rollout_id, vector
  FROM embeddings
  JOIN rollouts ON rollouts.id = rollout_id
  JOIN runs ON runs.id = run_id`);

/**
 * - `run`, `round`, `stage`, `problem_id`: The key: a `peer-grade` stage and a training problem.
 * - `voters`: The policies that voted, joined by commas.
 * - `label`: The answer that they chose, or null.
 * - `share`: The share of their answers that it has.
 * - `correct`: By gold; null without gold or a pseudo-label.
 * - `tally`: How the vote was counted, as JSON, where its rollouts alone do not tell; or null.
 */
export const labelHistory = sqliteView('label_history', {}).as(sql`
  SELECT runs.name AS run, labels.round, labels.stage, problems.name AS problem_id, voters, label, share,
    correct, tally
  FROM labels
  JOIN runs ON runs.id = labels.run_id
  LEFT JOIN problems ON problems.id = labels.problem_id
  LEFT JOIN rollouts ON rollouts.id = rollout_id`);

// The window is partitioned by the run's name, so that SQLite applies a condition on `run` before it counts.
/**
 * How often each answer was given in a round. Rollouts without an answer have a row whose `answer` is null.
 *
 * - `run`, `round`, `split`, `stage`, `policy`, `answer`: The key. Answers are compared as text.
 * - `rollouts`: How many gave that answer.
 * - `share`: Their share of the stage's rollouts in that round.
 */
export const answerHistory = sqliteView('answer_history', {}).as(sql`
  SELECT runs.name AS run, round, split, stage, policy, answer, count(*) AS rollouts,
    1.0 * count(*) / sum(count(*)) OVER (PARTITION BY runs.name, round, split, stage, policy) AS share
  FROM rollouts JOIN runs ON runs.id = run_id
  GROUP BY runs.name, round, split, stage, policy, answer`);

/**
 * A row for each round in which a stage's memory changed. A fork also has the row that it began with.
 *
 * - `run`, `round`, `stage`: The key.
 * - `memory`: What the stage kept for the rounds after it, as JSON.
 */
export const memoryHistory = sqliteView('memory_history', {}).as(sql`
  SELECT runs.name AS run, round, stage, memory
  FROM memories JOIN runs ON runs.id = run_id`);

/**
 * The draw weights that each round wrote. A problem's latest round holds, and one without a row has the weight 1.
 * A fork also has its parent's rows up to `fork_round`.
 *
 * - `run`, `round`, `stage`, `problem_id`: The key.
 * - `weight`: The problem's relative chance of being drawn in later rounds.
 */
export const weightHistory = sqliteView('weight_history', {}).as(sql`
  SELECT runs.name AS run, round, stage, problems.name AS problem_id, weight
  FROM draw_weights
  JOIN runs ON runs.id = run_id
  JOIN problems ON problems.id = problem_id`);

/**
 * - `run`, `round`, `stage`, `time`: Where and when. The stage may be null.
 * - `kind`: `retry`, `resume`, `change` (of a setting, by a resume), `skipped update`, `warning`, `collapse`,
 *   `rollback`, `repair` or `failure`.
 * - `message`: What happened.
 */
export const eventHistory = sqliteView('event_history', {}).as(sql`
  SELECT runs.name AS run, round, stage, time, events.kind, message
  FROM events JOIN runs ON runs.id = run_id`);

/**
 * - `run`, `round`, `stage`, `policy`: What was measured. Stage and policy are null for a metric of the whole
 *   cohort.
 * - `name`: Such as `eval/held-out/pass@1`.
 * - `value`: Null when there is nothing to divide by.
 */
export const metricHistory = sqliteView('metric_history', {}).as(sql`
  SELECT runs.name AS run, round, nullif(stage, '') AS stage, nullif(policy, '') AS policy, metrics.name, value
  FROM metrics JOIN runs ON runs.id = run_id`);

/**
 * - `run`, `round`, `policy`: The key. Round 0 is the untrained state.
 * - `digest`: The hash of the weights alone.
 * - `bytes`: The checkpoint's size.
 * - `pruned`: Whether its files were deleted to save space.
 * - `saved`: False for a round of full weights between two saves.
 */
export const checkpointHistory = sqliteView('checkpoint_history', {}).as(sql`
  SELECT runs.name AS run, round, policy, weights AS digest, bytes, pruned,
    "full" IS NULL OR json_type("full", '$.save') = 'array' AS saved
  FROM checkpoints JOIN runs ON runs.id = run_id`);

/**
 * A row for each piece of work that was recorded.
 *
 * - `run`, `round`, `split`, `step`, `shard`: The key. A step is a stage, or a part of one.
 * - `stage`, `policy`: What the work was for.
 * - `worker`: Who did it.
 * - `device`: The device that it ran on, or null.
 * - `attempt`: The attempt that won, from 1.
 * - `seconds`: How long that took.
 * - `time`: When it was recorded.
 */
export const shardHistory = sqliteView('shard_history', {}).as(sql`
  SELECT runs.name AS run, round, split, stage, step, shard, policy, worker, attempt, seconds,
    recorded_at AS time, device
  FROM results JOIN runs ON runs.id = run_id`);
