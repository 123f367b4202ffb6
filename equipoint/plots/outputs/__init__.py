"""Pictures of what an analysis found: one module for each kind, and what they share."""
