"""Private variances: means of squared scores, by one of several methods."""
