"""All that is computed from releases alone. Nothing here sees a row or spends budget."""
