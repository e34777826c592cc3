"""Reading slides: formats, scale, tissue and patches. Nothing here imports PyTorch."""
