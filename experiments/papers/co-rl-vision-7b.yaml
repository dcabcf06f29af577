# Co-RL, table 9: Qwen 43.94 to 51.13, InternVL 48.06 to 54.40. Run it with --gpus all, on four GPUs of 80 GB or more.
# It has not been run. docs/methods.md lists its departures from the paper.
extends: co-rl-vision.yaml
name: co-rl-vision-7b-paper
policies:
  qwen: { model: Qwen/Qwen2.5-VL-7B-Instruct }
  intern: { model: OpenGVLab/InternVL3_5-8B-HF }
