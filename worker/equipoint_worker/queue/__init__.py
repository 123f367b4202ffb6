"""Jobs on their way to a worker. Nothing outside this package knows RQ."""
