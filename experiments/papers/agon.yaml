# Agon (arXiv 2607.07690), with the published settings: two rank-16 adapters on one base. Run it with --gpus all.
# It aims at the row of Qwen3-0.6B: 23 untrained, and 61 after reading the rival (eval/held-out/cascade/pass@1).
# It has not been run. docs/methods.md lists its departures from the paper.
name: agon-paper
method: { name: agon, format: 0.5, start: noisy }
rounds: 375 # one epoch
policies:
  first: { model: Qwen/Qwen3-0.6B, engine: torch, device: cuda, precision: bfloat16 }
  second: { model: Qwen/Qwen3-0.6B, engine: torch, device: cuda, precision: bfloat16 }
data:
  train:
    hub: zwhe99/DeepMath-103K
    columns: [question, final_answer, difficulty] # its worked solutions run to gigabytes
    where: { difficulty: 8 }
    holdout: 300
    limit: 3000
task: { kind: math, format: tags }
sampling: { problems: 8, group: 8, temperature: 0.6, topP: 0.95, maxTokens: 16384 }
training:
  learningRate: 5.0e-5
  warmup: 0.1
  decay: linear
  samplerCorrection: false
  lora: { rank: 16 }
evaluation: { every: 75 }
