"""A formula as a graph of array operations, and running it for values, intervals and error bounds."""
