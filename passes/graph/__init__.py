"""A module as one dialect-neutral graph: flattening, pairing, the diff and names."""
