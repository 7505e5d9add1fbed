"""``usvs data`` and its steps."""

from pathlib import Path
from typing import Annotated

import typer

from usvs_ext.cli.common import (
    Classes,
    Data,
    Out,
    Topic,
    counted,
    print_table,
    printable,
    progress_bar,
    report_problems,
)
from usvs_ext.cli.help import Group, add_commands, example
from usvs_ext.cli.settings import ModelSettings, with_settings
from usvs_ext.core.model_info import UNKNOWN


def frames(
    sources: Annotated[list[Path], typer.Argument(help="Videos, bags, or folders of them.")],
    out: Out,
    every: Annotated[
        float, typer.Option(help="Seconds between the frames looked at; 0 for all.")
    ] = 0.5,
    max_ssim: Annotated[float, typer.Option(help="Above this a frame may be a duplicate.")] = 0.8,
    min_sharpness: Annotated[float, typer.Option(help="As a share of recent frames'.")] = 0.5,
    topic: Topic = None,
) -> None:
    """Take frames from videos, leaving out corrupt, blank, blurred and repeated ones."""
    from usvs_ext.preparing.frames import extract_frames

    with progress_bar() as on_step:
        counts = extract_frames(
            sources,
            out,
            every=every,
            max_ssim=max_ssim,
            min_sharpness=min_sharpness,
            topic=topic,
            on_step=on_step,
        )
    others = "".join(
        f", {n} {verdict}" for verdict, n in counts.verdicts.items() if verdict != "kept"
    )
    print(f"{counts.verdicts['kept']} frames kept in {out}{others}. See {out / 'frames.csv'}")
    report_problems(counts.problems)


@with_settings
def prelabel(
    folder: Annotated[Path, typer.Argument(help="Pictures. A Labelme file is put beside each.")],
    settings: ModelSettings,
    with_teacher: Annotated[
        bool, typer.Option("--teacher", help="Better labels, more slowly. It downloads DINOv2.")
    ] = False,
) -> None:
    """Write model-labelled Labelme files for a person to correct."""
    from usvs_ext.preparing.prelabel import prelabel

    teacher = None
    if with_teacher:
        from usvs_ext.preparing.teacher import Teacher

        teacher = Teacher()
    with progress_bar() as on_step:
        done = prelabel(folder, settings.segmenter(), on_step, teacher=teacher)
    print(f"{len(done.ranking)} model-labelled, {len(done.edited)} with edited labels left alone")
    print(f"{done.review} lists them, least certain first")
    report_problems(done.problems)


@with_settings
def hull(
    footage: Annotated[Path, typer.Argument(help="A clip in which the boat is under way.")],
    out: Annotated[Path, typer.Option(help="A new .png file.")],
    settings: ModelSettings,
) -> None:
    """Propose a hull mask, with a picture to check it by."""
    from usvs_ext.preparing.hull import propose_hull

    with progress_bar() as on_step:
        check = propose_hull(footage, out, settings.segmenter(), on_step)
    print(f"Wrote {out}. Look at {check}: nothing under the tint will ever be seen")


def convert(data: Data, out: Out, classes: Classes = None) -> None:
    """Write a Labelme folder, or any other set, as pictures and masks."""
    from usvs_ext.preparing.convert import convert

    with progress_bar() as on_step:
        count = convert(data, out, classes, on_step)
    print(f"Wrote {count} pictures and masks to {out}")


def split(
    data: Data,
    out: Out,
    val_share: Annotated[float, typer.Option(help="About how much goes to validation.")] = 0.1,
    seed: Annotated[int, typer.Option(help="Another gives another split.")] = 0,
    classes: Classes = None,
) -> None:
    """Split a set by sequence. Only lists of names are written, and --out is the new set."""
    from usvs_ext.preparing.split import split

    counts = split(data, out, val_share, seed, classes)
    print(
        ", ".join(f"{count} {name}" for name, count in counts.items()) + f". The set is now {out}"
    )


def check(
    data: Data,
    sheet: Annotated[
        Path | None, typer.Option(help="A new .png or .jpg for a contact sheet.")
    ] = None,
    classes: Classes = None,
) -> None:
    """List a set's problems, class shares and leaks between splits."""
    from usvs_ext.preparing.check import check

    with progress_bar() as on_step:
        found = check(data, sheet, classes, on_step)
    splits = found.splits.values()
    kinds = [(i, f"% {c.name}", c.role) for i, c in enumerate(found.classes)] + [
        (UNKNOWN, "% ignored", "")
    ]
    rows = [
        [
            name,
            role,
            *(100 * s.pixels[i] / s.pixels.sum() if s.pixels[i] else "absent" for s in splits),
        ]
        for i, name, role in kinds
        if not any(s.boxes for s in splits)  # which say nothing of most pixels
    ]
    for key in ("frames", "model_labelled", "blended_pixels", "boxes"):
        rows.append([key.replace("_", " "), "", *(getattr(s, key) for s in splits)])
    print_table(["", "role", *found.splits], rows)
    if not any(c.role == "water" for c in found.classes):
        print("No class has the role water, so results will show none: see the roles above")
    for later, earlier in found.leaks:
        print(printable(f"leak: {later} is nearly the same frame as {earlier}"))
    problems, leaks = counted(len(found.problems), "problem"), counted(len(found.leaks), "leak")
    print(f"{problems}, {leaks} between splits")
    report_problems(found.problems)


app = typer.Typer(
    help="Turn your own footage into a labelled set.",
    cls=Group,
    epilog=example("frames"),
    no_args_is_help=True,
)
add_commands(app, frames, prelabel, hull, convert, split, check)
