"""How `make docs` builds the manual. The site loads nothing from another host."""

import importlib.metadata

project = html_title = "jaxmta"
release = importlib.metadata.version("jaxmta")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4

default_role = "code"  # `name` in a docstring
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
add_module_names = False
toc_object_entries_show_parents = "hide"


def skip_fields(app, what, name, member, skip, options):
    """A named tuple's fields are in its signature, and have no text of their own."""
    return (member.__doc__ or "").startswith("Alias for field") or None


def setup(app):
    app.connect("autodoc-skip-member", skip_fields)
