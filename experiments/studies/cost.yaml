# What does Co-RL cost? The quickstart's pair graded by each other, against each of its models alone on gold.
name: cost
experiment: ../quickstart.yaml
set:
  rounds: 8
  data.eval.held-out.limit: 200
  evaluation: { every: 4, samples: 1 }
  metrics.encoder: none
variants:
  co-rl: {}
  small-on-gold: { method: grpo, policies.large: null }
  large-on-gold: { method: grpo, policies.small: null }
seeds: [1, 2, 3]
