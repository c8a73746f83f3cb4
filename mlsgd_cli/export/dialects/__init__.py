"""The SQL engines that a model can be written for. Each is one file here and an entry in the registry."""
