"""The last step of a pipeline: regression, classification and clustering."""
