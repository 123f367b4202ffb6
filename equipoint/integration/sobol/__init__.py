"""Integrals by randomised Sobol' sampling."""
