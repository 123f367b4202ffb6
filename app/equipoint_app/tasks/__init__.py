"""The work behind the routes, as plain functions of a `Backend` that run in a thread or in the pool's processes."""
