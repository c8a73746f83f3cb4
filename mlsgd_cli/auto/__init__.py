"""The search behind --auto: which terms a table deserves, and how hard each is to be shrunk."""
