"""Formulas: from text to a function of points.

From the top down, each part using only those below it:

- `sensitivity` and `integrands`: what training and integration call.
- `formula` and `faults`: a formula bound to its variables, and why it has no value at a point.
- `sampling/`: the measure that is integrated against, and points drawn from it.
- `language/`: text to a syntax tree, and the tree to a graph.
- `interpreter/`: the graph, and running it on points and on boxes.
- `arithmetic/`: the kinds of number that it runs in.
"""
