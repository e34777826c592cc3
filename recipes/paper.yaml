# The paper's recipe (Section 9). It needs a large GPU and has not been run; docs/reproducing.md has the steps.
encoder: conch
model:
  llm: Qwen/Qwen2.5-7B-Instruct
  lora: {rank: 64, alpha: 16, dropout: 0.1}
  selection: {hidden: 1024, prior: cosine}
  budget: 5000
  census: false
data:
  slides: [indexes]
  captions: [captions.json]
  questions: [questions.json]
stages:
  - {kind: align, epochs: 3, learning_rate: 0.001}
  - {kind: joint, epochs: 2, learning_rate: 0.0001, batch_size: 1, beta_group: 0.2, beta_patch: 0.1, beta_warmup: 5000}
precision: bfloat16
gradient_checkpointing: true
save_every: 1000
