"""Choosing patches for a question (Eq. 2-5 and 9-12). Tensors in, tensors out."""
