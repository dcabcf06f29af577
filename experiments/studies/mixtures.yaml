# Do the mixtures beat their parents? Both have Co-RL's vote for one parent. The other is GCPO, or Agon.
name: mixtures
experiment: bases/stories.yaml
set:
  policies.second: { model: HuggingFaceTB/SmolLM2-135M-Instruct, precision: int8 }
  evaluation: { policies: [first], skipStart: true }
variants:
  co-rl: { method: co-rl }
  gcpo: { method: gcpo, policies.second: null }
  co-rl-coverage:
    stages:
      first-rollouts: { do: generate, policy: first }
      second-rollouts: { do: generate, policy: second }
      first-rewards: { do: peer-grade, rollouts: first-rollouts, by: [second-rollouts] }
      second-rewards: { do: peer-grade, rollouts: second-rollouts, by: [first-rollouts] }
      first-advantages: { do: credit, rewards: first-rewards, share: coverage }
      second-advantages: { do: credit, rewards: second-rewards, share: coverage }
      first-update: { do: update, advantages: [first-advantages] }
      second-update: { do: update, advantages: [second-advantages] }
  agon: { method: agon }
  agon-without-gold:
    policies.second.training.lora.noise: 0.01 # Agon's noisy start
    stages:
      drafts: { do: generate, policy: { rotate: [first, second] } }
      challenges: { do: generate, policy: { rotate: [second, first] }, rival: drafts }
      draft-rewards:
        { do: peer-grade, rollouts: drafts, by: [drafts, challenges], weight: 2, add: { format: 0.5 } }
      challenge-marks:
        { do: peer-grade, rollouts: challenges, by: [drafts, challenges], weight: 2, add: { format: 0.5 } }
      challenge-rewards: { do: rival-grade, rewards: challenge-marks, rival: draft-rewards }
      draft-advantages: { do: credit, rewards: draft-rewards }
      challenge-advantages: { do: credit, rewards: challenge-rewards }
      drafter-update: { do: update, advantages: [draft-advantages] }
      challenger-update: { do: update, advantages: [challenge-advantages] }
seeds: [1, 2, 3]
