"""The HTTP API: its routes, what they share, and the middleware around them."""
