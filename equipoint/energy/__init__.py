"""Energies: weighted sums of terms, over two pair loops and a moment loop that run on a CPU or a GPU."""
