"""Delta tables: the log says which Parquet files are live. A run imports this only if it meets such a table."""
