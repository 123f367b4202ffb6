"""The fused loops: in Numba for a CPU, in Triton for a GPU, and in plain torch as their reference."""
