# Co-RL, table 8, "different family": Qwen 49.0 to 53.1, Llama 44.7 to 46.8.
# Run it with --gpus all, on four GPUs of 80 GB or more.
# It has not been run. docs/methods.md lists its departures from the paper.
extends: co-rl.yaml
name: co-rl-7b-paper
policies:
  qwen: { model: Qwen/Qwen2.5-7B }
  llama: { model: meta-llama/Llama-3.1-8B-Instruct }
