"""A recurrent network. Only `training` imports PyTorch: a trained network is plain arrays."""
