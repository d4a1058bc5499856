import os

os.environ["MPLBACKEND"] = "agg"

project = "sklearn_bss"
html_title = "sklearn_bss"
html_theme = "furo"
html_show_copyright = False
exclude_patterns = ["_build", "examples"]
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.doctest",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
strip_signature_backslash = True  # Keeps the trailing underscore of fitted attributes.
napoleon_use_ivar = True
napoleon_use_rtype = False
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "download_all_examples": False,
    "abort_on_example_error": True,
    "show_signature": False,
}
