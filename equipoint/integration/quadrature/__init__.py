"""Integrals of sums of products, from quadrature of each one-variable factor."""
