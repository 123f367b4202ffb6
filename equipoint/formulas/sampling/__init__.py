"""The measure that a formula is integrated against, and randomised Sobol' points drawn from it."""
