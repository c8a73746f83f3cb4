"""Encoded rows: the matrix of features, the blocks that hold it, and its moments."""
