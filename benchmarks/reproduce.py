"""The two papers' experiments: USVS-Net's ablation, and recolouring for several superpixel counts.

    python benchmarks/reproduce.py DATA runs/papers                  a short schedule, for a CPU
    python benchmarks/reproduce.py DATA runs/papers --full           the papers' own, for a GPU

Run it again after a stop, and it goes on.
"""

import statistics
from dataclasses import replace
from pathlib import Path

import torch
import typer
from timing import median_times
from torch.utils.flop_counter import FlopCounterMode

from usvs_ext import Segmenter, ops
from usvs_ext.cli.common import print_table, progress_bar
from usvs_ext.data.dataset import open_dataset
from usvs_ext.data.scenes import draw_scene
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.evaluation.variants import score_variants
from usvs_ext.models import load_model
from usvs_ext.models.usvs_net import BLOCKS
from usvs_ext.training.loop import train
from usvs_ext.training.recipe import RECIPES

OFF = dict.fromkeys(BLOCKS, "off")
VARIANTS = {
    "baseline": OFF,
    "se": OFF | {"gcsa": "se"},
    "cbam": OFF | {"gcsa": "cbam"},
    "gcsa": OFF | {"gcsa": "on"},
    "mecs": OFF | {"mecs": "on"},
    "full": {},
}
REPEATED = ("baseline", "full")
SHORT = {
    "size": (160, 160),
    "epochs": 3,
    "batch_size": 8,
    "optimizer": "adamw",
    "learning_rate": 2e-3,
    "schedule": "cosine",
}
SEGMENT_COUNTS = (500, 2000, 4000)


def headline(scores):
    return (
        scores["miou"],
        scores.get("small_obstacles", {}).get("found", 0),
        scores.get("false_blobs", 0),
    )


def cost(path, device):
    """Millions of parameters, and at 512×512 GMACs and milliseconds from array to mask."""
    model = load_model(path)
    with (
        torch.no_grad(),
        ops.use_twins(),
        FlopCounterMode(display=False) as counter,
    ):
        model(torch.zeros(1, 3, 512, 512))
    segment = Segmenter(path, device=device, size=(512, 512), refine="off")
    picture = draw_scene(0, (512, 512)).picture
    seconds = median_times({"": lambda: segment(picture)}, "cpu")[""]  # a call waits for the GPU
    return (
        sum(p.numel() for p in model.parameters()) / 1e6,
        counter.get_total_flops() / 2e9,
        1e3 * seconds,
    )


def sweep(path, data, classes, device):
    dataset, rows = open_dataset(data, classes), []
    segment = Segmenter(path, device=device, refine="off")
    variants = [{"refine": "off"}] + [
        {"refine": mode, "n_segments": count, "strength": (1.0,)}
        for count in SEGMENT_COUNTS
        for mode in ("majority", "safe")
    ]
    frames = (sample.read(dataset.labels) for sample in dataset.train_and_val()[1])
    for variant, scores in zip(variants, score_variants(segment, frames, variants), strict=True):
        rows.append(
            [variant["refine"], variant.get("n_segments"), *headline(scores), scores["boundary_f"]]
        )
    print_table(["recolouring", "K", "mIoU", "found", "false blobs", "boundary F"], rows)


def main(
    data: Path,
    out: Path,
    full: bool = False,
    seeds: int = 3,
    classes: str | None = None,
    device: str = "auto",
):
    def trained(name, recipe):
        with progress_bar() as on_step:
            return train(
                data,
                out / name,
                recipe,
                classes=classes,
                device=device,
                resume=True,
                on_step=on_step,
            )

    recipe, rows = replace(RECIPES["usvs-net-paper"], **({} if full else SHORT)), []
    for name, blocks in VARIANTS.items():
        paths = [
            trained(f"{name}-{seed}", replace(recipe, blocks=blocks, seed=seed))
            for seed in range(seeds if name in REPEATED else 1)
        ]
        reports = [
            evaluate(data, Segmenter(path, device=device), classes=classes) for path in paths
        ]
        mious, *counts = zip(
            *(headline(r["scores"]["before_recoloring"]) for r in reports), strict=True
        )
        spread = f"{min(mious):.2f}–{max(mious):.2f}" if len(mious) > 1 else None
        means = (round(statistics.fmean(values)) for values in counts)
        rows.append([name, *cost(paths[0], device), statistics.fmean(mious), spread, *means])
    print_table(["", "M params", "GMACs", "ms", "mIoU", "over seeds", "found", "false blobs"], rows)

    to_refine = [
        trained(name, replace(RECIPES["slic-paper"], encoder=name))
        for name in ("xception", "resnet101")
        if full
    ]
    for path in to_refine or [paths[0], "full"]:
        print(f"\nRecolouring {path}")
        sweep(path, data, classes, device)


if __name__ == "__main__":
    typer.run(main)
