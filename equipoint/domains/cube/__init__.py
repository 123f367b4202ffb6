"""The unit cube, which the variables' quantiles then map to the user's units."""
