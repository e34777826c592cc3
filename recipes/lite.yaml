# The selector and answerer of `lite`:  histoselect train recipes/lite.yaml --data MOSAICS --out DIR
encoder: lite
model:
  llm: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: {rank: 8, alpha: 16, dropout: 0}
  longnet: {layers: 2, heads: 4, hidden: 256, segments: [256, 1024], dilations: [1, 4], dropout: 0}
  selection: {hidden: 64, from_prior: true, gradient: attention}
  budget: 32
  choices: text
  restate: true
data:
  slides: [slides]
  captions: [train-captions.csv]
  questions: [train.csv]
  validation: [validation.csv]
stages:
  - {kind: align, steps: 60, batch_size: 8, learning_rate: 0.001}
  - {kind: joint, steps: 1400, batch_size: 8, learning_rate: 0.0006, beta_warmup: 200, census_dropout: 0.4}
save_every: 100
validate_every: 200
validation_samples: 96
half_weights: true
declines: [cellular]  # it does no better than chance at these on new source slides
