"""Figures of merit, from tallies that merge across blocks."""
