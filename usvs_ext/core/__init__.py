"""What all layers share. Needs neither torch nor the compiled kernels."""
