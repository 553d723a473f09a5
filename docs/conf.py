"""Sphinx's settings. `make docs` builds the manual and the API reference as one site."""

import inspect
from typing import Any

import tf_csr_ops

project = "tf_csr_ops"
release = tf_csr_ops.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["templates"]
exclude_patterns = ["templates"]

# In a docstring, `name` links to that name's page if it has one, and is otherwise set as code.
default_role = "py:obj"
# Most arguments take many types, which the docstrings describe better than `Any` does.
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_attr_annotations = False
napoleon_use_rtype = False
# The pages link to each other's headings by the anchors that GitHub gives them.
myst_heading_anchors = 3

# TensorFlow names this class "CSRMatrix.Spec", so autodoc would take it for an alias and skip it.
tf_csr_ops.CSRMatrix.Spec.__name__ = "Spec"

html_show_copyright = False
html_theme_options = {"page_width": "1200px"}  # The benchmark's tables are wide.


def _constructor_signature(
    app: Any, kind: str, name: str, obj: Any, *_: Any
) -> tuple[str, None] | None:
    """Shows a class with the arguments of its `__init__`. Keras's `__new__` would hide them."""
    if kind != "class":
        return None
    _self, *parameters = inspect.signature(obj.__init__).parameters.values()
    plain = [each.replace(annotation=inspect.Parameter.empty) for each in parameters]
    return str(inspect.Signature(plain)), None


def setup(app: Any) -> None:
    app.connect("autodoc-process-signature", _constructor_signature)
