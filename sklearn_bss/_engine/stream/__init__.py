"""Learning from one batch at a time, in constant memory."""
