"""All that touches Redis: the store, its jobs, and the processes that train them."""
