"""One timed hop, in evloom and in its peers."""
