# The paper's studies on the mosaics:  histoselect ablate recipes/ablation.yaml --data DATA --out DIR
# DATA holds the folders 1, 2 and 3, made from mosaic.yaml, mosaic-2.yaml and mosaic-3.yaml.
runs: ["1", "2", "3"]
test: [test.csv]
base:
  encoder: lite
  model:
    llm: HuggingFaceTB/SmolLM2-135M-Instruct
    llm_layers: 2
    lora: {rank: 16, alpha: 32, dropout: 0}
    longnet: {layers: 1, heads: 4, hidden: 256, segments: [256, 1024], dilations: [1, 4], dropout: 0}
    selection: {hidden: 64, from_prior: true, gradient: attention}
    budget: 32
    choices: text
    restate: true
  data: {slides: [slides], captions: [train-captions.csv], questions: [train.csv]}
  stages:
    - {kind: align, steps: 60, batch_size: 8, learning_rate: 0.001}
    - {kind: joint, steps: 600, batch_size: 8, learning_rate: 0.002, beta_warmup: 100}

studies:
  "Table 4: selection mechanism":
    runs: 3
    arms:
      random: &random {model: {selector: random}}
      DivPrune: {model: {selector: divprune}}
      similarity: {model: {selector: similarity}}
      learned: {}
