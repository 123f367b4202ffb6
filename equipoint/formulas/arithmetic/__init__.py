"""The kinds of number that a formula can run in: float64, extended precision, mpmath and intervals."""
