"""One module per job. The only layer where files, engines, features and training meet."""
