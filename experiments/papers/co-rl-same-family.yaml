# Co-RL, table 1, "same family": Qwen 48.7.
# Two copies of one model differ by their random streams. Run it with --gpus all.
# It has not been run. docs/methods.md lists its departures from the paper.
extends: co-rl.yaml
name: co-rl-same-family-paper
policies:
  llama: null
  twin: { model: Qwen/Qwen2.5-3B, engine: torch, sampler: vllm, device: cuda, precision: bfloat16 }
