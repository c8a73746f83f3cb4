"""The model as a table: what each column and each cross adds to the margin. Start at `listing.py`."""
