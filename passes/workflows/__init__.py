"""Work that needs several requests to an engine."""
