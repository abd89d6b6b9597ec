"""Exact statistics of the rows. Each comes with its sensitivity, and the proof beside it."""
