"""Each command's report, as a terminal shows it."""
