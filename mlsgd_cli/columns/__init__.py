"""What a column holds: numbers, levels, labels and gaps."""
