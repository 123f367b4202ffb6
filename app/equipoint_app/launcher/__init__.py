"""What `equipoint serve` and `equipoint worker` start, the private Redis included."""
