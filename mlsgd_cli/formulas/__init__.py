"""--where and --compute: from their text to a table that has fewer rows and more columns. Start at `binding.py`."""
