"""What the CSV reader knows of files as people save them: their dialect, odd quotes, and rows that are no data."""
