"""The search behind --auto: which terms to give a table's columns, and how strongly to penalise each."""
