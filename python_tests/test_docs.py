"""The examples in the docs run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
from drawn import save, scene, write_set, write_video

from usvs_ext.cli import app
from usvs_ext.core.model_info import BUNDLED_MODEL, NAMED_MODELS
from usvs_ext.media.addresses import is_live

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize(
    "code",
    [c for page in PAGES for c in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)],
    ids=lambda code: code.split("\n")[0],
)
def test_python_examples_run(code):
    names = {}
    exec(code, names)
    assert names.keys() & {"result", "mask", "labels"}


def commands_of(page):
    """The arguments of each ``usvs`` command in the page's shell blocks."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)).replace("\\\n", "")
    return [shlex.split(line) for line in re.findall(r"\busvs ([^#|&\n]*)", blocks)]


def write_what_the_pages_name(folder):
    for i, name in enumerate(["trip", "trip1", "trip2", "trip3"]):
        write_video(folder / f"{name}.mp4", [scene(4 * i + k).picture for k in range(4)], 1)
    for name in ("harbour.jpg", "photos/a.jpg"):
        save(folder / name, scene(0).picture)
    save(folder / "hull.png", np.arange(64)[:, None] > np.full(96, 58))
    (folder / "imu.csv").write_text("time,pitch,roll\n12.4,1,-2\n12.6,2,-1\n")
    shutil.copytree(
        write_set(folder / "DATA", 4) / "val" / "masks", folder / "other_tool" / "masks"
    )


@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
def test_commands_run(page, tmp_path, monkeypatch, usvs):
    monkeypatch.chdir(tmp_path)
    write_what_the_pages_name(tmp_path)
    commands = commands_of(page)
    if not any("--out run" in " ".join(words) for words in commands):
        (tmp_path / "run").mkdir()
        start = NAMED_MODELS["full"] if "--recipe compact" in page.read_text() else BUNDLED_MODEL
        shutil.copy(start, tmp_path / "run" / "best.safetensors")
    shortcuts = {"train": ["--epochs", 1, "--size", "64x96"], "benchmark": ["--frames", 1]}
    for words in commands:
        if (
            {"mastr", "MODS"} & {*words}
            or (words[0] == "predict" and is_live(words[1]))
            or "--view" in words
        ):
            # These need hours, a public set or a camera, so they are only parsed.
            typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
        else:
            status, _, errors = usvs(*words, *shortcuts.get(words[0], []))
            assert status == 0, (words, errors)


@each_page
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
