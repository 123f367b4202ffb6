"""The fused loops in Numba."""
