# The four sets of Co-RL's tables 4 and 9 (arXiv 2608.17253), for trained checkpoints. Loading them needs Pillow.
# docs/methods.md lists where this departs from the authors' protocol.
data:
  eval:
    mathvision:
      hub: MathLLMs/MathVision
      split: test
      prepare: sets/vision.py:mathvision
      samples: 1
      task: &task
        kind: math
        system: ''
        template: '{statement} Output the thinking process in <think> </think> and final answer in <answer> </answer> tags.'
        examples: []
        format: tags
        lastNumber: false
        chatTemplate: true
      sampling: &sampling { temperature: 0, topP: 1, maxTokens: 16384 }
    mathverse:
      hub: AI4Math/MathVerse
      subset: testmini
      split: testmini
      prepare: sets/vision.py:mathverse
      samples: 1
      task: *task
      sampling: *sampling
    mathvista:
      hub: AI4Math/MathVista
      split: testmini
      prepare: sets/vision.py:mathvista
      samples: 1
      task: *task
      sampling: *sampling
    we-math:
      hub: We-Math/We-Math
      split: testmini
      prepare: sets/vision.py:we_math
      samples: 1
      task: *task
      sampling: *sampling
