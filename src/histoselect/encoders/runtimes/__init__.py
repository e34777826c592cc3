"""Ways to run an encoder's network: PyTorch on any device, or compiled for the CPU."""
