"""The report page: its sections, words, tables and, if it is interactive, its data."""
