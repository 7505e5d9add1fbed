"""The results of a run, as a Markdown table and as a chart."""

from dataclasses import dataclass

FLOOR = "floor: "  # starts the name of work that is timed beside ours, but doesn't do the job


@dataclass
class Row:
    name: str
    ours: float
    peers: dict[str, float]
    peak_bytes: list[int] | None

    @property
    def best(self):
        return min(self.peers, key=lambda name: (name.startswith(FLOOR), self.peers[name]))

    @property
    def ratio(self):
        return self.peers[self.best] / self.ours


def table(rows):
    lines = [
        "| case | ours, ms | fastest peer, ms | ratio | first peer, ms | peak MB, ours / first |"
    ]
    lines.append("|---" * 6 + "|")
    for row in rows:
        first, best = (f"{row.peers[n] * 1e3:.4g} ({n})" for n in (next(iter(row.peers)), row.best))
        memory = " / ".join(f"{size / 1e6:.0f}" for size in row.peak_bytes or ())
        cells = row.name, f"{row.ours * 1e3:.3g}", best, f"{row.ratio:.1f}×", first, memory
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def draw(rows, path):
    """One line for each benchmark, with a dot for each of its cases that has a true peer."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rows = [row for row in rows if not row.best.startswith(FLOOR)]
    names = [row.name.split("[")[0].replace("_", " ") for row in rows]
    figure = Figure((7.5, 0.9 + 0.3 * len(set(names))), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="black", linewidth=1)
    axes.scatter([row.ratio for row in rows], names, alpha=0.6, color="#1f6f9f")
    axes.set(xscale="log", xlabel="times as fast as the fastest peer (a dot for each case)")
    ticks = [0.5, 1, 2, 3, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.grid(alpha=0.25)
    axes.invert_yaxis()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
