# Agon (arXiv 2607.07690) and its controls. The comments give the published pass@1, which we have at second hand.
# It has not been run at full size. docs/methods.md lists its departures from the paper.
#   cohort sweep agon-controls.yaml --gpus all
#   cohort compare agon-controls --table text --metric eval/held-out/pass@1 --metric eval/held-out/cascade/pass@1
experiment: ../agon.yaml
variants:
  agon: {} # 61, and 46 for the drafter alone
  grpo: # 30, and 35 when it is run twice
    policies.second: null
    sampling.group: 16
    stages:
      drafts: { do: generate, policy: first }
      rewards: { do: verify, rollouts: drafts, weight: 2, add: { format: 0.5 } }
      advantages: { do: credit, rewards: rewards }
      update: { do: update, advantages: [advantages] }
      # Nothing learns from it. It gives the evaluation its second pass.
      second-pass: { do: generate, policy: first, rival: drafts }
  self-refinement: # 32
    policies.second: null
    stages:
      drafts: { do: generate, policy: first }
      revisions: { do: generate, policy: first, rival: drafts }
      draft-rewards: { do: verify, rollouts: drafts, weight: 2, add: { format: 0.5 } }
      revision-rewards: { do: verify, rollouts: revisions, weight: 2, add: { format: 0.5 } }
      draft-advantages: { do: credit, rewards: draft-rewards }
      revision-advantages: { do: credit, rewards: revision-rewards }
      update: { do: update, advantages: [draft-advantages, revision-advantages] }
  cooperative: { method.bonus: none } # 46
  margin: { method.bonus: margin } # 49
  shared-opponent: { method.opponent: shared } # 32
  fixed-roles: { method.roles: fixed } # 52
  tie-break: { method.tieBreak: 0.5 } # 60
# Round 0 of every run gives the untrained rows: 23 in one pass, and 34 in two.
