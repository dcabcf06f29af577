# Does a cohort converge? The quickstart's pair, and twins of its small model, for five times its rounds.
name: convergence
experiment: ../quickstart.yaml
set:
  rounds: 60
  data.eval.held-out.limit: 200
  evaluation: { every: 12, samples: 1 }
  metrics.encoder: none
variants:
  two-sizes: {}
  twins: { policies.large: null, policies.twin.model: HuggingFaceTB/SmolLM2-135M-Instruct }
seeds: [1, 2, 3]
