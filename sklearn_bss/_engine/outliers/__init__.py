"""Which rows are faults of the recording, and not the work of any source."""
