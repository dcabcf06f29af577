# Co-RL (arXiv 2608.17253), table 1, "different family": Qwen 40.7 to 48.5, Llama 38.7 to 43.7. Run it with --gpus all.
# It has not been run. docs/methods.md lists its departures from the paper.
name: co-rl-paper
method: co-rl
rounds: 136 # two epochs
policies:
  qwen: { model: Qwen/Qwen2.5-3B, engine: torch, sampler: vllm, device: cuda, precision: bfloat16 }
  # Gated: accept its licence on the hub, and set HF_TOKEN.
  llama:
    {
      model: meta-llama/Llama-3.2-3B-Instruct,
      engine: torch,
      sampler: vllm,
      device: cuda,
      precision: bfloat16,
    }
data:
  # The authors' own selection of MATH's levels 3 to 5, which is larger than that of the usual training split.
  train: { hub: q1716523669/MATH-Level345 }
  suite: co-rl-text
task:
  kind: math
  system: ''
  template: "{problem}\n Please reason step by step, and put your final answer within \\boxed{}."
  lastNumber: true
sampling: { problems: 128, group: 12, temperature: 1.0, maxTokens: 3072 }
training:
  weights: full
  learningRate: 3.0e-6
  warmup: 0.03
  decay: cosine
  finalShare: 0.1
  beta2: 0.95
  maxGradientNorm: 1
  aggregation: token-mean # as in the authors' code; their paper writes sequence-mean
  loss: sequence_mask.py:loss
  samplerCorrection: false # the loss has its own
# The untrained models are scored apart, since a base model then gets no chat template.
evaluation: { every: 10, skipStart: true, best: eval/math-500/pass@1 }
storage: { saveEvery: 10 }
