"""What `import passlens` offers, on the same code as the commands."""
