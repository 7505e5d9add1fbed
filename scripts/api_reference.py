"""Builds the API reference from the docstrings, with pdoc. Any warning of pdoc's is an error.

python scripts/api_reference.py FOLDER
"""

import importlib
import warnings
from pathlib import Path

import pdoc
import typer

PAGES = ("usvs_ext", "usvs_ext.ops", "usvs_ext.nn", "usvs_ext.models", "usvs_ext.superpixels")


def main(folder: Path) -> None:
    for module in map(importlib.import_module, PAGES):
        # pdoc looks only at what a module already holds, and some names are imported on first use.
        vars(module).update({name: getattr(module, name) for name in module.__all__})
    warnings.filterwarnings("error", module="pdoc")
    pdoc.render.configure(docformat="google", show_source=False)
    pdoc.pdoc(*PAGES, "!usvs_ext.ops.", output_directory=folder)


if __name__ == "__main__":
    typer.run(main)
