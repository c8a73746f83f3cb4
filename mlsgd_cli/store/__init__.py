"""The model folder, to and from a mapping of file names to bytes."""
