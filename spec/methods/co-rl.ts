/**
 * Co-RL (arXiv 2608.17253): the policies form a ring, and each is graded by the vote of the one before it.
 * The authors train all weights; we train adapters.
 */
import * as z from 'zod';
import { peerGrade, voting } from '../../stages/peer-grade.js';
import { rephrase as rephraseStage, rewriterFault } from '../../stages/rephrase.js';
import { checkPolicyName } from '../check-graph.js';
import { refuse, suggest } from '../faults.js';
import type { WrittenGraph } from '../stages.js';
import { defineMethod, learnersAmong, learning, rolloutsName, type Policies } from './method.js';

const rephraseOption = rephraseStage.settings.omit({ do: true }).extend({
  for: z
    .array(z.string())
    .min(1)
    .optional()
    .describe('Who reads the rewrites. By default, every second policy.'),
});

const options = {
  ...voting,
  voters: z
    .enum(['ring', 'peers'])
    .default('ring')
    .describe('Who grades a policy: the one before it, or all the others in one pooled vote.'),
  agreement: peerGrade.settings.shape.agreement,
  rephrase: rephraseOption.optional().describe('Show some policies a rewrite of each problem.'),
};

export const coRl = defineMethod(options, ({ voters, rephrase, ...vote }, policies) => {
  if (rephrase) checkRewriter(rephrase, policies);
  const ring = ringOf(policies, rephrase?.policy);
  const stages: WrittenGraph = {};

  for (const policy of learnersAmong(policies)) {
    const teachers =
      voters === 'ring'
        ? [ring[(ring.indexOf(policy) + ring.length - 1) % ring.length]]
        : ring.filter((other) => other !== policy);
    const by = teachers.map(rolloutsName);
    Object.assign(
      stages,
      learning(policy, { do: 'peer-grade', rollouts: rolloutsName(policy), by, ...vote }),
    );
    for (const teacher of teachers) stages[rolloutsName(teacher)] ??= { do: 'generate', policy: teacher };
  }
  if (!rephrase) return { stages };

  const { for: readers = ring.filter((_, seat) => seat % 2 === 1), ...rewriting } = rephrase;
  for (const policy of readers) {
    if (!ring.includes(policy)) {
      refuse(['method', 'rephrase', 'for'], `"${policy}" is not in the ring. ${suggest(policy, ring)}`);
    }
    stages[rolloutsName(policy)] = { do: 'generate', policy, problems: 'rewrites' };
  }
  return { stages: { rewrites: { do: 'rephrase', ...rewriting }, ...stages } };
});

function checkRewriter(rewriter: { policy?: string; column?: string }, policies: Policies): void {
  const path = ['method', 'rephrase'];
  const fault = rewriterFault(rewriter);
  if (fault) refuse(path, fault.message);
  if (rewriter.policy !== undefined) checkPolicyName(rewriter.policy, policies, path);
}

/** A frozen policy that rewrites the problems takes no seat. */
function ringOf(policies: Policies, rephraser: string | undefined): string[] {
  const ring = Object.keys(policies).filter((name) => name !== rephraser || !policies[name].frozen);
  if (ring.length < 2) {
    refuse(
      ['policies'],
      'co-rl needs two policies or more. Add a peer, or use ttrl, where a policy votes for itself.',
    );
  }
  return ring;
}
