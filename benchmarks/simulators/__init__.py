"""Small simulators with no closed form, on which estimates are judged.

Each is a function of one array for each input, with its marginals. `tuning` and `held_out` have twelve each, and were
written together before any was scored. Score `held_out` only for final figures, and never tune on it.
"""
