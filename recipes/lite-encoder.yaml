# The encoder of `lite`:  histoselect teach recipes/lite-encoder.yaml --data DATA --out DIR
# docs/lite.md says where the data come from.
classes:
  - name: malignant tissue
  - name: benign tissue
  - {name: stroma, includes: muscle}
  - name: lymphocytes
  - {name: necrosis, includes: blood and mucus}
  - name: adipose tissue

sources:
  - folder: tiles/colorectal/train
    mpp: 0.495
    slide: CRC-Prim-HE-\d+
    labels:
      tumor: malignant tissue
      mucosa: benign tissue
      stroma: stroma
      complex: stroma/cellular
      lympho: lymphocytes
      debris: necrosis
      adipose: adipose tissue
      empty: glass
  - folder: regions/lung
    mpp: 1.0
    lacks_benign: true
    slide: ^  # the source slides are not recorded, so all count as one
    labels: {"0,64,128": malignant tissue, "64,128,0": stroma or lymphocytes, "243,152,0": benign tissue}
  - folder: regions/breast
    mpp: 0.29
    lacks_benign: true
    labels: {"255": malignant tissue, "0": not malignant tissue}

fitting: {patch_um: 74.25, pixels: 128, steps: 1200, learning_rate: 0.001}
hold_out: [CRC-Prim-HE-03]
refit: true

tests:
  held-out colorectal slides:
    folder: tiles/colorectal/test
    mpp: 0.495
    labels:
      tumor: malignant tissue
      mucosa: benign tissue
      stroma: stroma
      lympho: lymphocytes
      debris: necrosis
      adipose: adipose tissue
  another lab's colorectal tiles:
    folder: tiles/colorectal-other-lab
    mpp: 0.5
    labels:
      TUM: malignant tissue
      NORM: benign tissue
      STR: stroma
      MUS: stroma
      LYM: lymphocytes
      MUC: necrosis
      ADI: adipose tissue
  lymph node, an organ left out:
    folder: regions/lymph-node
    mpp: 1.0
    labels: {"255": malignant tissue, "0": not malignant tissue}

credit: >-
  Trained on colorectal tiles by Kather et al. (Scientific Reports 2016, doi:10.5281/zenodo.53169, CC BY 4.0),
  lung regions from WSSS4LUAD (Han et al., arXiv:2204.06455, CC BY 4.0) and breast regions from BCSS (Amgad et al.,
  Bioinformatics 2019, CC0), starting from timm's efficientnet_b0.ra_in1k (Apache-2.0). Tested also on CRC-VAL-HE-7K
  (Kather, Halama and Marx 2018, doi:10.5281/zenodo.1214456, CC BY 4.0) and CAMELYON (Bejnordi et al., JAMA 2017, CC0).
