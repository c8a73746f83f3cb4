"""Writing a model as something that another system runs: a SQL query or a Spark pipeline."""
