"""Commands, options, terminal output and the error boundary."""
