"""Making models: teaching an encoder, training the paper's model, and laying out mosaics to train on."""
