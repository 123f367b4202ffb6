"""Fits that predict a model's outputs from its runs.

Each fit is a weighted sum of products of one-input functions, on scales where the model is simple. A `Surrogate` blends
a few of them by how well they predict runs that they have not seen.
"""
