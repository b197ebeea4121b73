"""What the probe and the app both import: plain types on the standard library alone."""
