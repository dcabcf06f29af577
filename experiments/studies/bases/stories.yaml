# Short worked solutions to two-step word problems, which the 135M model gets right often enough to learn from.
method: grpo
rounds: 8
policies:
  first: { model: HuggingFaceTB/SmolLM2-135M-Instruct }
data:
  train: { builtin: stories }
  eval:
    held-out: { builtin: stories, split: test, limit: 200 }
task:
  kind: math
  system: ''
  lastNumber: true
  examples:
    - problem: A tree has 9 birds. First 5 fly off. Then 3 more land. How many birds does it have now?
      answer: After 5 fly off, 9 - 5 = 4 are left. With 3 more, 4 + 3 = 7.
    - problem: A jar has 6 coins. First 2 more go in. Then 3 are spent. How many coins does it have now?
      answer: 2 more go in, so 6 + 2 = 8. Then 3 are spent, so 8 - 3 = 5.
sampling: { problems: 6, group: 8, temperature: 0.7, maxTokens: 40 }
training: { learningRate: 1.0e-3, lora: { rank: 8 } }
