"""Build the manual with: sphinx-build -W docs build/manual"""

from skdppca import __version__

project, author, release = "skdppca", "The skdppca developers", __version__
copyright = f"2026, {author}"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
exclude_patterns = ["_build"]
default_role = "py:obj"

myst_heading_anchors = 3
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator"}
autodoc_typehints = "none"  # The docstrings give the types, in words.
numpydoc_show_class_members = False

html_title = "skdppca"
html_theme_options = {"page_width": "1120px", "description": "Differentially private PCA"}


def skip_what_is_not_ours(app, what, name, member, skip, options):
    """scikit-learn documents its own mixins' methods, with links into its own manual."""
    member = getattr(member, "fget", member)
    return skip or not (getattr(member, "__module__", None) or "").startswith("skdppca")


def setup(app):
    app.connect("autodoc-skip-member", skip_what_is_not_ours)
