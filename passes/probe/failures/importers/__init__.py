"""Why TVM's importer raises on a model file, in terms of the file's own nodes."""
