# The seven sets of Co-RL's tables 1, 3 and 8 (arXiv 2608.17253), for chat models and trained checkpoints.
# docs/methods.md lists where this departs from the authors' protocol.
data:
  eval:
    gsm8k:
      hub: openai/gsm8k
      subset: main
      split: test
      shots: { split: train, count: 5 }
      samples: 1
      task: { kind: math, module: sets/gsm8k.js, format: plain, chatTemplate: true }
      sampling: { temperature: 0.6, topP: 0.95, maxTokens: 3072, stop: ['Question:'] }
    math-500:
      hub: HuggingFaceH4/MATH-500
      split: test
      samples: 1
      task: &boxed
        kind: math
        system: ''
        template: "{problem}\n Please reason step by step, and put your final answer within \\boxed{}."
        examples: []
        format: plain
        lastNumber: false
        chatTemplate: true
      sampling: &sampling { temperature: 0.6, topP: 0.95, maxTokens: 3072 }
    amc:
      hub: AI-MO/aimo-validation-amc
      split: train
      samples: 8
      task: *boxed
      sampling: *sampling
    humaneval:
      hub: openai/openai_humaneval
      split: test
      samples: 1
      task:
        { kind: code, module: sets/humaneval.js, format: plain, limits: { seconds: 3 }, chatTemplate: true }
      sampling:
        {
          temperature: 0.6,
          topP: 0.95,
          maxTokens: 3072,
          stop: ["\nclass", "\ndef", "\n#", "\nif", "\nprint"],
        }
    gpqa:
      hub: Idavidrein/gpqa # Gated: accept its terms on the hub, and set HF_TOKEN.
      subset: gpqa_diamond
      split: train
      columns: [Question, Correct Answer, Incorrect Answer 1, Incorrect Answer 2, Incorrect Answer 3]
      samples: 1
      task: { kind: choice, module: sets/gpqa.js, format: plain, lastNumber: false, chatTemplate: true }
      sampling: *sampling
    mbpp:
      hub: google-research-datasets/mbpp
      subset: full
      split: test
      shots: { split: prompt, count: 4 }
      samples: 1
      task: { kind: code, module: sets/mbpp.js, format: plain, limits: { seconds: 3 }, chatTemplate: true }
      sampling: *sampling
    livecodebench:
      hub: livecodebench/code_generation_lite
      split: test
      limit: 1055 # release_v6: later releases add files
      prepare: sets/livecodebench-rows.js
      samples: 1
      task:
        {
          kind: code,
          module: sets/livecodebench.js,
          format: plain,
          limits: { seconds: 6 },
          chatTemplate: true,
        }
      sampling: { temperature: 0.2, topP: 0.95, maxTokens: 2000, stop: ['###'] }
