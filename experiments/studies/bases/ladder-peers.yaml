# Every peer of ../ladder.yaml in one cohort, for `cohort screen` to measure beforehand how alike their errors are.
extends: ../../quickstart.yaml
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
policies:
  twin: { model: HuggingFaceTB/SmolLM2-135M-Instruct }
  rephrased: { model: HuggingFaceTB/SmolLM2-135M-Instruct }
  granite: { model: ibm-granite/granite-4.0-350m, engine: torch }
