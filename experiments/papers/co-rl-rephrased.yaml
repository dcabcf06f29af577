# Co-RL, table 1, "different family+": Qwen 49.3, Llama 43.9. Qwen reads each problem in other words. Run it with --gpus all.
# The authors' rewrites were made by DeepSeek-V3. Here a frozen model writes them.
# It has not been run. docs/methods.md lists its departures from the paper.
extends: co-rl.yaml
name: co-rl-rephrased-paper
method: { name: co-rl, rephrase: { policy: rewriter, for: [qwen], maxTokens: 1024 } }
policies:
  rewriter:
    {
      model: Qwen/Qwen2.5-7B-Instruct,
      frozen: true,
      engine: torch,
      sampler: vllm,
      device: cuda,
      precision: bfloat16,
      sampling: { temperature: 0.7 },
    }
