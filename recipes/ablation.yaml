# The paper's studies on the mosaics:  histoselect ablate recipes/ablation.yaml --data DATA --out DIR
# DATA holds the folders 1, 2 and 3, made from mosaic.yaml, mosaic-2.yaml and mosaic-3.yaml.
runs: ["1", "2", "3"]
test: [test.csv]
base:
  encoder: lite
  model:
    llm: HuggingFaceTB/SmolLM2-135M-Instruct
    llm_layers: 2
    lora: {rank: 32, alpha: 16, dropout: 0}
    longnet: {layers: 1, heads: 4, hidden: 256, segments: [256, 1024], dilations: [1, 4], dropout: 0}
    selection: {hidden: 64, from_prior: true, gradient: attention}
    budget: 32
    steer: true
    mark_scores: true
    choices: text
    restate: true
  data: {slides: [slides], questions: [train.csv], closed_only: true}
  stages:  # no `align`: a cut-down language model cannot write captions until its adapters are trained
    - {kind: joint, steps: 1400, batch_size: 16, learning_rate: 0.001}
    - {kind: joint, steps: 300, batch_size: 16, learning_rate: 0.0007, selector_learning_rate: 0.002, beta_warmup: 60}
  save_every: 100

studies:
  "Table 4: selection mechanism":
    runs: 3
    arms:
      random: &random {model: {selector: random}}
      DivPrune: {model: {selector: divprune}}
      similarity: {model: {selector: similarity}}
      learned: {}
  "Table 5: components":
    runs: 3
    arms:
      random: *random
      no group sampler: {model: {selection: {group_sampler: false}}}
      no patch selector: {model: {selection: {patch_selector: false}}}
      both: {}
  "Baselines and the paper's form":
    runs: 3
    arms:
      no slide: {model: {selector: none}}
      "learned, as the paper has it": {model: {mark_scores: false, selection: {from_prior: false, gradient: scale}}}
      learned: {}
  "Table 6: token budget":
    arms:
      "8": {model: {budget: 8}}
      "32": {}
      "64": {model: {budget: 64}}
      all: {model: {selector: all}, stage: {batch_size: 1, accumulation: 16}}  # the same examples, with no padding
  "Table 9: beta of the group sampler":
    arms: {"0": {stage: {beta_group: 0}}, "0.1": {stage: {beta_group: 0.1}}, "0.2": {}, "0.3": {stage: {beta_group: 0.3}}}
  "Table 10: beta of the patch selector":
    arms: {"0": {stage: {beta_patch: 0}}, "0.05": {stage: {beta_patch: 0.05}}, "0.1": {}, "0.15": {stage: {beta_patch: 0.15}}}
  "Table 11: training strategy":
    arms:
      joint: {}
      then the patch selector: {then: &extra {kind: patch_selector, steps: 100, batch_size: 16, learning_rate: 0.001, beta_warmup: 0}}
      then the group sampler: {then: {<<: *extra, kind: group_sampler}}
  "Table 13: ideal groups":
    by_tissues: true
    arms: {learned: {}, ideal groups: {control: ideal-groups}}
  "Table 12: a frozen vision-language model":
    limit: 80
    arms:
      random patches: {vlm: &vlm HuggingFaceTB/SmolVLM-256M-Instruct, selector: random, budget: 2}
      selected patches: {vlm: *vlm, budget: 2}
