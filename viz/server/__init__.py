"""The local server behind the page."""
