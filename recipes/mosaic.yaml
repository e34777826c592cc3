# The mosaic benchmark:  histoselect mosaic recipes/mosaic.yaml --data DATA --out DIR
tile_um: 74.25
mpp: 0.495
sources:
  - &tiles
    folder: tiles/colorectal/train
    mpp: 0.495
    slide: HE-\d+
    labels:
      tumor: malignant tissue
      mucosa: benign tissue
      stroma: stroma
      complex: stroma/cellular
      lympho: lymphocytes
      debris: necrosis
      adipose: adipose tissue
  - {<<: *tiles, folder: tiles/colorectal/test}

splits:
  train:
    source_slides: [HE-01, HE-02, HE-04, HE-05, HE-06, HE-08]
    slides: 210
    patches: [250, 700]
    questions: 12000
    noise: 0.2
  validation:
    source_slides: [HE-03]
    slides: 30
    patches: [600, 1100]
    questions: 400
  test:
    source_slides: [HE-07, HE-10]
    slides: 90
    patches: [1000, 1300]
    questions: 500
    held_out_wordings: true
