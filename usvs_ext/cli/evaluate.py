"""``usvs evaluate``."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from usvs_ext.cli.common import (
    Classes,
    Data,
    Out,
    counted,
    print_joined,
    print_table,
    progress_bar,
)
from usvs_ext.cli.settings import ModelSettings, with_settings
from usvs_ext.core.errors import InputError


@with_settings
def evaluate(
    data: Data,
    settings: ModelSettings,
    predictions: Annotated[
        Path | None, typer.Option(help="Score this folder of masks, not a model.")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(help="train, val, test or all.", show_default="frames not trained on"),
    ] = None,
    classes: Classes = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the report and its pictures.")
    ] = None,
    curve: Annotated[
        bool, typer.Option("--curve", help="Also score over a range of sensitivities.")
    ] = False,
) -> None:
    """Score a model, or another tool's masks, on masks, boxes or a public benchmark."""
    from usvs_ext.evaluation.evaluate import evaluate

    if predictions and replace(settings, device="auto", engine="auto") != ModelSettings():
        raise InputError("--predictions can't go with --model, --size, --refine or --sensitivity")
    with progress_bar() as on_step:
        segmenter = None if predictions else settings.segmenter()
        report = evaluate(
            data,
            segmenter,
            predictions=predictions,
            split=split,
            classes=classes,
            out=out,
            curve=curve,
            on_step=on_step,
        )
    if as_json:
        print(json.dumps(report))
    else:
        _print_report(report)


@with_settings
def submission(
    data: Annotated[Path, typer.Argument(help="MODS, or a split of LaRS.")],
    out: Out,
    settings: ModelSettings,
) -> None:
    """Write masks for the official evaluator of MODS or LaRS."""
    from usvs_ext.evaluation.submission import write_submission

    with progress_bar() as on_step:
        count, unusable = write_submission(data, out, settings.segmenter(), on_step)
    print(f"Wrote {counted(count, 'mask')} to {out}")
    if unusable:
        print(f"Unusable, and so written as obstacle all over: {counted(unusable, 'frame')}")


def _print_report(report: dict[str, Any]) -> None:
    scope = report.get("protocol") or f"split {report['split']}"
    print(f"{counted(report['frames'], 'frame')}, {scope}")
    if unusable := report["unusable_frames"]:
        effect = "obstacle all over" if "protocol" in report else "having nothing right"
        print(f"Unusable, and so counted as {effect}: {counted(unusable, 'frame')}")
    if count := report.get("model_labelled_frames"):
        print(f"{count} are model-labelled and unedited: on those, this is agreement, not accuracy")
    stages = {stage.replace("_", " "): scores for stage, scores in report["scores"].items()}
    print_summaries(stages)
    print_joined(report.get("joined", {}))
    if points := [{"sensitivity": f"{p['sensitivity']:+g}"} | _summary(p) for p in report["curve"]]:
        print_table(list(points[0]), [list(point.values()) for point in points])
    if "joined" in report:
        _print_pixel_scores(stages, report["worst"])
    elif "worst" in report:
        print_table(["worst frames", "boxes missed"], [list(w.values()) for w in report["worst"]])


def _print_pixel_scores(stages: dict[str, dict[str, Any]], worst: list[dict[str, Any]]) -> None:
    for stage, scores in stages.items():
        rows = [
            [name, *(v if own["iou"] is not None else "absent" for v in own.values())]
            for name, own in scores["classes"].items()
        ]
        print_table([stage, "IoU", "precision", "recall", "F1"], rows)
    if len(scores["classes"]) <= 8:
        rows = [
            [name, *row] for name, row in zip(scores["classes"], scores["confusion"], strict=True)
        ]
        print_table(["true \\ predicted", *scores["classes"], "unknown"], rows)
    print_table(
        ["worst frames", "small obstacles missed", "% wrong"],
        [[w["name"], w["small_obstacles_missed"], 100 * w["wrong_share"]] for w in worst],
    )


def print_summaries(columns: dict[str, dict[str, Any]]) -> None:
    """The headline scores of several runs, side by side."""
    summaries = [_summary(scores) for scores in columns.values()]
    print_table(["", *columns], [[key, *(s[key] for s in summaries)] for key in summaries[0]])


def _summary(scores: dict[str, Any]) -> dict[str, Any]:
    if "tp" in scores:  # a public benchmark's
        return {key.replace("_", " "): scores[key] for key in scores if key != "sensitivity"}
    if boxes := scores.get("boxes"):
        return {
            "boxes found": "{found} of {total}".format(**boxes),
            "false pieces": scores["false_pieces"],
        }
    rows = {"mIoU": scores["miou"], "mPA": scores["mpa"], "boundary F": scores["boundary_f"]}
    if small := scores.get("small_obstacles"):
        rows["small obstacles found"] = f"{small['found']} of {small['total']}"
        rows["false blobs"] = scores["false_blobs"]
        rows["% false water"] = scores["false_water"]
        rows["% unsafe frames"] = scores["unsafe_frames"]
    return rows | {
        f"LaRS {key.replace('_', ' ')}": value for key, value in scores.get("lars", {}).items()
    }
