"""Walking the rows: in memory, in a file, on a device or on a cluster."""
