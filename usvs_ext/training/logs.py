"""A run's record: a table, curves and TensorBoard events."""

import csv
from pathlib import Path

from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from usvs_ext.core.files import atomic_write
from usvs_ext.training.checkpoint import History
from usvs_ext.training.validation import headline


def write_logs(out: Path, history: History) -> None:
    """Bring the logs up to the last row of ``history``."""
    with (
        atomic_write(out / "metrics.csv") as scratch,
        scratch.open("w", newline="", encoding="utf-8") as file,
    ):
        table = csv.DictWriter(file, list(history[0] | history[-1]))
        table.writeheader()
        table.writerows(history)

    curves = {
        "training loss": [row["loss"] for row in history],
        f"validation {headline(history[0])[0]}": [headline(row)[1] for row in history],
    }
    figure = Figure((9, 3.4), layout="constrained")
    for axes, title, values in zip(
        figure.subplots(1, 2), *zip(*curves.items(), strict=True), strict=True
    ):
        axes.plot([row["epoch"] for row in history], values, marker=".")
        axes.set(title=title, xlabel="epoch")
        axes.grid(alpha=0.3)
    figure.savefig(out / "curves.png")

    epoch = int(history[-1]["epoch"])
    # purge_step hides what a killed run had already logged for this epoch.
    with SummaryWriter(out / "tensorboard", purge_step=epoch, filename_suffix=f".{epoch}") as board:
        for key, value in history[-1].items():
            board.add_scalar(key, value, epoch)
