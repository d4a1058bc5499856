"""What is assumed of one source, and how that is fitted to its histogram."""
