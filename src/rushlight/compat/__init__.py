"""Running code that was written for PyTorch."""
