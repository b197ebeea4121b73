"""Runs passes again in children, on less and less of a module, to find what makes them raise."""
