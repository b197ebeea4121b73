"""A view of a trace as a file: a picture, a comment or the offline page."""
