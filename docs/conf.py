"""Sphinx configuration. `sphinx-build -W docs site` builds the manual from the checkout."""

import sys
from pathlib import Path

# The checkout precedes any installed copy, so the outputs belong to the source that is shown.
sys.path.insert(0, str(Path(__file__).parents[1]))

import minispec

project = "minispec"
release = minispec.__version__

extensions = [
    "myst_nb",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "docs.extensions.algorithms",
    "docs.extensions.docstrings",
    "docs.extensions.links",
    "docs.extensions.mathml",
    "docs.extensions.pages",
    "docs.extensions.source_pages",
]
exclude_patterns = ["generated/downloads", "templates", "tests"]
templates_path = ["templates"]
default_role = "literal"
highlight_language = "text"
smartquotes = False  # it would turn the -- of an option into a dash

myst_enable_extensions = ["attrs_inline", "dollarmath"]
myst_heading_anchors = 4  # GitHub's anchors, down to this heading level
nb_execution_mode = "off"  # extensions/lessons.py executes the notebooks
nb_merge_streams = True

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types, with their shapes
autodoc_preserve_defaults = True
numpydoc_class_members_toctree = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"minispec {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_math_renderer = "mathml"
html_copy_source = False
html_domain_indices = False
html_use_index = False
html_show_copyright = False
html_show_search_summary = False  # summaries are fetched, which browsers refuse for file:// URLs
