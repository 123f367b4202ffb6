"""The worker process that trains, and the supervisor that keeps it running."""
