"""Encoders turn patches and text into vectors. PyTorch is imported only when a network has to be built."""
