"""Training the paper's model, in stages."""
