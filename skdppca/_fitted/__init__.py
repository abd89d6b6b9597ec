"""Functions of whole estimators: their joint guarantee, merges, and planning."""
