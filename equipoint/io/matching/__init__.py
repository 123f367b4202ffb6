"""Match the rows of a table of results to runs, for samples and studies alike. docs/results.md has the rules."""
