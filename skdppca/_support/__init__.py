"""Plumbing that knows nothing of privacy or of PCA."""
