# GCPO (arXiv 2605.11461), with the settings of the authors' launcher. Run it with --gpus all.
# It aims at the launcher's validation on AIME 2024. We have not confirmed any of the paper's scores.
# It has not been run. docs/methods.md lists its departures from the paper.
name: gcpo-paper
method: { name: gcpo, eta: 1, longText: head }
rounds: 1020 # fifteen epochs of 17,398 problems
policies:
  qwen: { model: Qwen/Qwen3-1.7B, engine: torch, sampler: vllm, device: cuda, precision: bfloat16 }
data:
  train: { hub: open-r1/DAPO-Math-17k-Processed, subset: all, fields: { problem: source_prompt } }
  suite: aime-2024
task: { kind: math, system: '' } # each row holds its own instructions
sampling: { problems: 256, group: 8, temperature: 1.0, maxTokens: 8192 }
training:
  weights: full
  learningRate: 1.0e-6
  beta2: 0.999
  weightDecay: 0.01
  steps: 16 # of 16 problems each
  clipLow: 0.2
  clipHigh: 0.28
  dualClip: 3
  kl: 0.001
  aggregation: token-mean
  samplerCorrection: false
evaluation: { every: 5 }
storage: { saveEvery: 20 }
