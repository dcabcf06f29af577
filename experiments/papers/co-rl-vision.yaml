# Co-RL, table 4, trained on open-r1: Qwen 37.24 to 43.89, InternVL 43.11 to 45.40. Run it with --gpus all.
# It has not been run. docs/methods.md lists its departures from the paper.
# The paper's four sets take longer to score than the training does, so they are scored afterwards:
#   cohort eval co-rl-vision-paper --round best --set data.eval=null --set data.suite=co-rl-vision
name: co-rl-vision-paper
method: co-rl
epochs: 1
policies:
  qwen:
    { model: Qwen/Qwen2.5-VL-3B-Instruct, engine: torch, sampler: vllm, device: cuda, precision: bfloat16 }
  intern:
    { model: OpenGVLab/InternVL3_5-2B-HF, engine: torch, sampler: vllm, device: cuda, precision: bfloat16 }
data:
  train: { hub: lmms-lab/multimodal-open-r1-8k-verified, prepare: ../suites/sets/vision.py:open_r1 }
  eval:
    mathvista-150: # chooses the best round
      hub: AI4Math/MathVista
      split: testmini
      limit: 150
      prepare: ../suites/sets/vision.py:mathvista
      task:
        template: '{statement} Output the thinking process in <think> </think> and final answer in <answer> </answer> tags.'
      sampling: { temperature: 0 }
task:
  kind: math
  system: ''
  template: '{problem} Output the thinking process in <think> </think> and final answer in <answer> </answer> tags.'
  format: tags
sampling: { problems: 8, group: 8, temperature: 1.0, maxTokens: 1024 }
training:
  weights: full
  learningRate: 1.0e-6
  warmup: 0.03
  decay: cosine
  finalShare: 0.1
  beta2: 0.95
  maxGradientNorm: 1
  aggregation: token-mean
  samplerCorrection: true
evaluation: { every: 50, skipStart: true }
storage: { saveEvery: 50 }
