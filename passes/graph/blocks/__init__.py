"""A graph as its author wrote it: sections of blocks, blocks of layers, and layers of operators."""
