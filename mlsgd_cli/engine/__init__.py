"""Where blocks live and where sums over them run."""
