"""Thin scikit-learn classes over the mechanisms."""
