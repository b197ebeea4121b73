"""What `import passlens` offers. It runs the same code as the command line."""
