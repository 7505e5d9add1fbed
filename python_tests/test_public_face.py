"""What a user meets first: the package's names, their docstrings, and the help pages."""

import inspect
import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

import usvs_ext
from usvs_ext import models, nn, ops, superpixels
from usvs_ext.cli import app

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (usvs_ext, ops, nn, models, superpixels)
    for name in module.__all__
}
DESCRIBED_BY_FIELD = {"usvs_ext.InputError", "usvs_ext.Recipe", "usvs_ext.Result"}


def pages(command, words=()):
    yield pytest.param(words, command, id=" ".join(("usvs", *words)))
    for name, own in getattr(command, "commands", {}).items():
        yield from pages(own, (*words, name))


def test_the_script_that_makes_the_weights_starts():
    script = Path(__file__).parents[1] / "scripts" / "weights" / "make.py"
    assert b"Usage" in subprocess.check_output([sys.executable, script, "--help"])


def test_version(usvs):
    assert usvs("--version")[:2] == (0, f"usvs-ext {version('usvs-ext')}\n")
    assert usvs_ext.__version__ == version("usvs-ext")


@pytest.mark.parametrize(("words", "command"), list(pages(typer.main.get_command(app))))
def test_a_help_page_describes_every_option_and_gives_an_example(usvs, words, command):
    assert all(parameter.help for parameter in command.params)
    text = usvs(*words, "--help")[1]
    assert not re.search(r"<bool>|<list|<tuple", text)
    example = shlex.split(re.search(r"Example: usvs (.*)", text)[1])
    assert tuple(example[: len(words)]) == words
    if not hasattr(command, "commands"):
        command.make_context(words[-1], example[len(words) :])


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - DESCRIBED_BY_FIELD))
def test_a_docstring_describes_every_argument(name):
    own = PUBLIC[name]
    described = re.findall(r"^    \*{0,2}(\w+): ", inspect.getdoc(own), re.M)
    assert set(inspect.signature(own).parameters) <= set(described)
