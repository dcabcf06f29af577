# Table 1 of Co-RL (arXiv 2608.17253). The comments give its means over the seven sets, for Qwen and for Llama.
# It has not been run at full size. docs/methods.md lists its departures from the paper.
#   cohort sweep co-rl-table-1.yaml --gpus all
#   cohort compare co-rl-table-1 --at best --table text
experiment: ../co-rl.yaml
variants:
  untrained-qwen: { rounds: 0, evaluation.policies: [qwen], data.suite: co-rl-text-base } # 40.7
  untrained-llama: { rounds: 0, evaluation.policies: [llama] } # 38.7
  gold: { method: grpo } # 47.4, 43.0
  ttrl: { method: ttrl } # 47.3, 43.1
  # These two need each token's whole distribution, which vLLM does not give.
  rent: { method: rent, policies.qwen.sampler: null, policies.llama.sampler: null } # 44.9, 38.6
  intuitor: { method: intuitor, policies.qwen.sampler: null, policies.llama.sampler: null } # 45.6, 39.7
  co-rewarding: { method: co-rewarding } # 45.6, 41.8
  same-family-qwen: # 48.7
    policies.llama: null
    policies.twin: { model: Qwen/Qwen2.5-3B, engine: torch, sampler: vllm, device: cuda, precision: bfloat16 }
    evaluation.policies: [qwen]
  same-family-llama: # 42.7
    policies.qwen: null
    policies.twin:
      {
        model: meta-llama/Llama-3.2-3B-Instruct,
        engine: torch,
        sampler: vllm,
        device: cuda,
        precision: bfloat16,
      }
    evaluation.policies: [llama]
  different-family: {} # 48.5, 43.7
  rephrased: # 49.3, 43.9
    method.rephrase: { policy: rewriter, for: [qwen], maxTokens: 1024 }
    policies.rewriter:
      model: Qwen/Qwen2.5-7B-Instruct
      frozen: true
      engine: torch
      sampler: vllm
      device: cuda
      precision: bfloat16
      sampling: { temperature: 0.7 }
