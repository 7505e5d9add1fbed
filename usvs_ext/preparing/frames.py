"""Taking the frames worth labelling out of videos."""

import csv
import statistics
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, make_fresh_folder, spreadsheet_row, user_path
from usvs_ext.core.frame import Frame
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.media.pictures import encode_jpeg
from usvs_ext.media.sources import Source, as_list, find_sources
from usvs_ext.media.usable import why_unusable
from usvs_ext.preparing.similarity import SmallFrame, most_alike, ssim

VIEW_SIDE = 384
REMEMBERED = 200
"""A frame is compared with the last one kept, and the most alike of this many before it."""
RECENT = 15


@dataclass
class FrameCounts:
    """How many frames met each verdict, and a message for each video that was not read whole."""

    verdicts: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


def extract_frames(
    sources: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    every: float = 0.5,
    max_ssim: float = 0.8,
    min_sharpness: float = 0.5,
    topic: str | None = None,
    on_step: OnStep = stay_quiet,
) -> FrameCounts:
    """Write the kept frames to ``out`` as JPEGs, and every frame's fate to ``out/frames.csv``.

    A frame is looked at ``every`` so many seconds. It is blurred if its sharpness is under
    ``min_sharpness`` times that of recent frames, and a duplicate if its SSIM with a kept frame is
    over ``max_ssim`` and it shows no new spot. ``topic`` is that of a bag's images.
    """
    if not (every >= 0 and 0 <= max_ssim <= 1 and 0 <= min_sharpness <= 1):
        raise InputError("every must be 0 or more, and max_ssim and min_sharpness from 0 to 1")
    found, problems = find_sources(as_list(sources), topic)
    videos = [source for source in found if source.is_video]
    counts, out = FrameCounts(problems=problems), user_path(out)
    if not videos:
        raise InputError("the sources hold no videos")
    make_fresh_folder(out)
    total = sum(video.count_frames() for video in videos)
    with (out / "frames.csv").open("x", newline="", encoding="utf-8", errors="replace") as file:
        table = csv.writer(file)
        table.writerow(["source", "frame", "time", "verdict", "detail", "file"])
        for video in videos:
            try:
                for row in _sift(video, out, every, _Judge(max_ssim, min_sharpness)):
                    table.writerow(spreadsheet_row(str(video.path), *row))
                    if row[2] == "kept":
                        file.flush()
                    counts.verdicts[row[2]] += 1
                    on_step(
                        min(1, counts.verdicts.total() / total), f"{counts.verdicts['kept']} kept"
                    )
            except InputError as error:
                counts.problems.append(str(error))
    return counts


def _sift(
    video: Source, out: Path, every: float, judge: "_Judge"
) -> Iterator[tuple[int, float, str, str, str]]:
    due = 0.0
    for frame in video.frames():
        assert frame.index is not None and frame.time is not None
        verdict, detail, name = "skipped", "", ""
        if frame.problem:
            verdict = "corrupt"
        elif frame.time >= due - 1e-6:
            name = f"{video.name}_{frame.index:06}.jpg"
            verdict, detail = judge(frame, name)
            if verdict != "blurred":  # the next frame may be sharp
                due = frame.time + every
        if verdict == "kept":
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            with (out / name).open("xb") as file:
                file.write(encode_jpeg(frame.pixels(), 95))
        yield frame.index, frame.time, verdict, detail, name * (verdict == "kept")


class _Judge:
    """Decides on one video's frames in order."""

    def __init__(self, max_ssim: float, min_sharpness: float) -> None:
        self.max_ssim, self.min_sharpness = max_ssim, min_sharpness
        self.kept: deque[tuple[str, SmallFrame]] = deque(maxlen=REMEMBERED)
        self.sharpness: deque[float] = deque(maxlen=RECENT)

    def __call__(self, frame: Frame, name: str) -> tuple[str, str]:
        view = SmallFrame(np.ascontiguousarray(frame.pixels(VIEW_SIDE)))
        if problem := why_unusable(view.rgb):
            return "blank", problem
        # Open water is smooth, so sharpness only means something beside the frames around it.
        self.sharpness.append(view.sharpness)
        usual = statistics.median(self.sharpness)
        if view.sharpness < self.min_sharpness * usual:
            return "blurred", f"sharpness {view.sharpness / usual:.2f} of the usual"
        if self.kept and self.kept[-1][1].rgb.shape != view.rgb.shape:
            self.kept.clear()
        if self.kept:
            nearest = most_alike(view.outline, np.stack([v.outline for _, v in self.kept]))
            for other_name, other in (self.kept[i] for i in sorted({nearest, len(self.kept) - 1})):
                score = ssim(view.grey, other.grey)
                if score > self.max_ssim and not other.lacks_a_spot_of(view):
                    return "duplicate", f"SSIM {score:.2f} with {other_name}"
        self.kept.append((name, view))
        return "kept", ""
