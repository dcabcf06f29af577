# Short worked solutions to word problems, which the 135M model gets right about half the time, in varied words.
method: grpo
rounds: 8
policies:
  first: { model: HuggingFaceTB/SmolLM2-135M-Instruct, precision: int8 }
data:
  train: { builtin: stories }
  eval:
    held-out: { builtin: stories, split: test, limit: 200 }
task:
  kind: math
  system: ''
  lastNumber: true
  examples:
    - problem: A tree has 14 birds. Then 5 fly off. How many birds does it have now?
      answer: After 5 fly off, 14 - 5 = 9 are left.
    - problem: A jar has 21 coins. Then 4 more go in. How many coins does it have now?
      answer: 4 more go in, so 21 + 4 = 25.
  rivalTemplate: "A rival tried: {summary}\n\n{problem}"
sampling: { problems: 4, group: 8, temperature: 1.0, maxTokens: 24 }
training: { learningRate: 1.0e-3, lora: { rank: 8 } }
metrics: { encoder: none }
