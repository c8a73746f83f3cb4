"""Optimisers. They see flat vectors and callables, and never the data.

Each is called as `minimise(loss, penalty, start, stopping, curvature)`. A vector holds K rows of d + 1 coordinates.
"""
