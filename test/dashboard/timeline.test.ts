/** A timeline of rounds that overlap, when the run did not go straight through. See `plantOverlap` for its times. */
import { beforeEach, expect, it } from 'vitest';
import { readTimeline } from '../../dashboard/reads/timeline.js';
import { openDatabase } from '../../db/connection.js';
import { noteEvent } from '../../db/events.js';
import { plantOverlap } from './kinds-of-run.js';

let db, run, at, write;

beforeEach(() => {
  db = openDatabase(':memory:');
  ({ run, at, write } = plantOverlap({ db }));
});

function timelineOf(round) {
  const source = { db, suggestions: { complete: (text) => text } };
  return readTimeline(source, { ...run, status: 'cancelled' }, { round });
}

it('gives no time of its own to a round that was sampled ahead and never trained', () => {
  write("DELETE FROM results WHERE round = 3 AND step != 'a-rollouts'");
  write('DELETE FROM phases WHERE round = 3');
  const { seconds, opened } = timelineOf(3);
  expect(opened).toBeGreaterThan(0);
  expect(seconds - opened).toBe(0);
});

it('does not count a pause before a round as its time', () => {
  noteEvent(db, { runId: run.id, round: 2, kind: 'resume', message: 'Resumed.' });
  write("UPDATE events SET time = ? WHERE kind = 'resume'", at(208));
  const { seconds, opened } = timelineOf(3);
  expect(seconds - opened).toBe(92);
});

it('counts the retries of each stage of another round', () => {
  write("UPDATE results SET attempt = 3 WHERE round = 1 AND step LIKE 'a-update/%'");
  write(
    "UPDATE results SET seconds = 5, attempt = 2, recorded_at = ? WHERE round = 1 AND step = 'b-rollouts'",
    at(50),
  );
  expect(timelineOf(2).stages.find(({ stage }) => stage === 'round 1').retries).toBe(3);
});
