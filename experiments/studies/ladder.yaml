# Does diversity stop collapse? The 135M model learns from a ladder of graders, from its own vote up to gold.
name: ladder
experiment: ../quickstart.yaml
set:
  data.eval.held-out.limit: 200
  evaluation: { every: 4, samples: 1, policies: [small] }
  metrics.encoder: none
variants:
  # The control. It is rewarded for finishing with a number, right or wrong.
  format-only:
    policies.large: null
    stages:
      small-rollouts: { do: generate, policy: small }
      small-rewards: { do: self-grade, rollouts: small-rollouts, rule: format }
      small-advantages: { do: credit, rewards: small-rewards }
      small-update: { do: update, advantages: [small-advantages] }
  own-vote: { method: ttrl, policies.large: null }
  twin: { policies.large: null, policies.twin.model: HuggingFaceTB/SmolLM2-135M-Instruct }
  rephrased-twin:
    policies.large.frozen: true # it only rewrites
    policies.rephrased.model: HuggingFaceTB/SmolLM2-135M-Instruct
    method:
      name: co-rl
      rephrase:
        policy: large
        for: [rephrased]
        maxTokens: 24
        examples:
          - { problem: What is 31 + 46?, rewrite: Find the sum of 31 and 46. }
          - { problem: What is 75 - 28?, rewrite: Subtract 28 from 75. }
          - { problem: What is 17 * 4?, rewrite: Multiply 17 by 4. }
  two-sizes: {}
  frozen-large: { policies.large.frozen: true }
  two-families:
    policies.large: null
    policies.granite: { model: ibm-granite/granite-4.0-350m, engine: torch }
  gold: { method: grpo, policies.large: null }
seeds: [1, 2, 3]
