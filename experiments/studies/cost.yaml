# What does Co-RL cost? The quickstart's pair, graded by each other or by gold; and the small model alone on gold.
name: cost
experiment: ../quickstart.yaml
set:
  data.eval.held-out.limit: 200
  evaluation: { every: 4, samples: 1 }
  metrics.encoder: none
variants:
  co-rl: {}
  gold: { method: grpo }
  gold-small-alone: { method: grpo, policies.large: null, rounds: 24 } # as many rollouts as a pair
seeds: [1, 2, 3]
