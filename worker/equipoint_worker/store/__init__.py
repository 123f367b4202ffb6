"""What is kept in Redis: samples, their records, and the leases and reports of workers."""
