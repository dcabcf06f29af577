# Does GCPO depend on its embeddings? Coverage credit from a real encoder, from noise and from a constant, beside two baselines.
name: embeddings
experiment: bases/stories.yaml
set:
  rounds: 12
  evaluation: { samples: 4, diversity: true, skipStart: true }
  metrics.encoder: Xenova/all-MiniLM-L6-v2
variants:
  grpo: { evaluation.skipStart: false } # scores the untrained model for all
  entropy-bonus: { training.entropyBonus: 0.05 }
  gcpo: { method: gcpo }
  gcpo-random: { method: { name: gcpo, encoder: random } }
  gcpo-constant: { method: { name: gcpo, encoder: constant } }
seeds: [1, 2, 3]
