"""The public calls that run in the user's own process."""
