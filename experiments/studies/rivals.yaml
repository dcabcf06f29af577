# Do Agon's rivals need to differ? The 135M model is scored alone, and after reading its rival's draft.
name: rivals
experiment: bases/stories.yaml
set:
  method: agon
  policies.second: { model: HuggingFaceTB/SmolLM2-135M-Instruct, precision: int8 }
  evaluation: { policies: [first], skipStart: true }
variants:
  identical: { method: { name: agon, start: identical }, evaluation.skipStart: false } # scores the untrained model for all
  noisy: {}
  two-sizes: { policies.second.model: HuggingFaceTB/SmolLM2-360M-Instruct }
  cooperative: { method: { name: agon, bonus: none } }
  grpo: { method: grpo, policies.second: null, sampling.group: 16 } # as many rollouts as drafts and challenges
seeds: [1, 2, 3]
