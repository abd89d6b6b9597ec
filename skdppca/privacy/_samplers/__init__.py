"""The laws of noise. Each is a function of a value, a scale and random bits."""
