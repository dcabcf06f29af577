/** The metrics of docs/sql.md against a real run whose graph has every kind of stage. */
import { afterAll, expect, it } from 'vitest';
import { Project } from '../support/project.js';
import { writeTinyEncoder } from '../support/tiny-encoder.js';
import { read } from './pages.js';

const project = new Project();
afterAll(() => project.remove());

const STAGES = {
  rewrites: { do: 'rephrase', policy: 'b', maxTokens: 4 },
  drafts: { do: 'generate', policy: 'a' },
  votes: { do: 'generate', policy: 'b', problems: 'rewrites' },
  'more-votes': { do: 'generate', policy: 'c' },
  challenges: { do: 'generate', policy: 'b', rival: 'drafts' },
  voted: { do: 'peer-grade', rollouts: 'drafts', by: ['votes', 'more-votes'] },
  verified: { do: 'verify', rollouts: 'challenges' },
  beaten: { do: 'rival-grade', rewards: 'verified', rival: 'voted' },
  sure: { do: 'self-grade', rollouts: 'more-votes', rule: 'self-certainty' },
  vectors: { do: 'embed', rollouts: 'drafts', encoder: './encoder' },
  scores: { do: 'score', rollouts: 'votes', policy: 'a' },
  taught: { do: 'distill', scores: 'scores' },
  'a-credit': { do: 'credit', rewards: 'voted', share: 'coverage', embeddings: 'vectors' },
  'b-credit': { do: 'credit', rewards: 'beaten' },
  'c-credit': { do: 'credit', rewards: 'sure' },
  'a-update': { do: 'update', advantages: ['a-credit'] },
  'b-update': { do: 'update', advantages: ['b-credit'] },
  'c-update': { do: 'update', advantages: ['c-credit'] },
};

/** As the manual writes it: without its root, and with capitals for the parts that vary. */
function asDocumented(name: string): string {
  return name
    .replace(/^(train|eval\/sums(\/cascade)?)\//, '')
    .replace(/@\d+$/, '@K')
    .replace(/^peers\/\w+/, 'peers/PEER')
    .replace(/^reward\/.+/, 'reward/PART');
}

it('defines every metric that a run gives, and no other', async () => {
  writeTinyEncoder(project.path('encoder'));
  const settings = {
    rounds: 1,
    method: null,
    stages: STAGES,
    policies: { c: { model: './a' } },
    metrics: { encoder: './encoder' },
  };
  await project.succeed('run', project.experiment('everything', settings));
  const rows = project.query('SELECT DISTINCT name FROM metric_history') as { name: string }[];
  const given = new Set(rows.map(({ name }) => asDocumented(name)));

  const page = read('docs/sql.md').split('\n## Metrics\n')[1];
  const defined = [...page.matchAll(/^\| `([^`]+)` +\| \S/gm)].map(([, name]) => name);
  expect(defined.sort()).toEqual([...given].sort());
});
