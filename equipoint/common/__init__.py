"""What every layer uses: array types, limits, validation and threads."""
