"""GDPPCA, the baselines and the score histogram, which all start from a robust centre."""
