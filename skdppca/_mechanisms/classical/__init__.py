"""PrivatePCA and PrivateCovariance: the covariance itself, a little noisier."""
