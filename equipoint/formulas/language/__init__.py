"""The formula language: `syntax` parses text to a tree, and `binding` turns the tree into a graph."""
