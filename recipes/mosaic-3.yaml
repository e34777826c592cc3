# The mosaics of the ablations' run 3. The answerer never sees its test slides, but the encoder of `lite` has.
tile_um: 74.25
mpp: 0.495
seed: 3
sources:
  - folder: tiles/colorectal/train
    mpp: 0.495
    slide: HE-\d+
    labels: {tumor: malignant tissue, mucosa: benign tissue, stroma: stroma, complex: stroma/cellular,
             lympho: lymphocytes, debris: necrosis, adipose: adipose tissue}
splits:
  train: {source_slides: [HE-01, HE-02, HE-03, HE-06, HE-08], slides: 75, patches: [250, 450], questions: 4000, noise: 0.2}
  test: {source_slides: [HE-04, HE-05], slides: 30, patches: [1000, 1100], questions: 400, held_out_wordings: true}
