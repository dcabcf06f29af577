# Co-RL, table 3: Qwen2.5 48.5, Llama 44.7, Qwen3 39.1 to 47.3.
# Each policy is graded by the vote of the one before it. Run it with --gpus all.
# It has not been run. docs/methods.md lists its departures from the paper.
extends: co-rl.yaml
name: co-rl-ring-paper
policies:
  qwen3: { model: Qwen/Qwen3-1.7B-Base, engine: torch, sampler: vllm, device: cuda, precision: bfloat16 }
