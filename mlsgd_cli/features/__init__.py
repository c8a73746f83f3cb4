"""From parsed cells to a numeric matrix and class numbers."""
