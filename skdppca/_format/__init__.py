"""What is stored of a fit, in files and pickles alike. docs/saved_format.md lists every name."""
