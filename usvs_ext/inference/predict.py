"""Segmenting files, and writing masks, overlays and ``results.jsonl``."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from usvs_ext.errors import InputError
from usvs_ext.files import PathLike, make_fresh_folder
from usvs_ext.inference.result import FORMAT_VERSION, Result
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.masks import write_mask
from usvs_ext.media.sources import Source, find_sources
from usvs_ext.media.video import VideoWriter, count_frames, read_video
from usvs_ext.progress import OnStep, stay_quiet

Record = dict[str, Any]


@dataclass
class Summary:
    """How a run went. ``problems`` has a message for each source that could not be read whole."""

    frames: int = 0
    unusable: int = 0
    problems: list[str] = field(default_factory=list)


def predict(
    sources: PathLike | Sequence[PathLike],
    out: PathLike,
    segmenter: Segmenter | None = None,
    *,
    overlays: bool = True,
    on_step: OnStep = stay_quiet,
) -> Summary:
    """Segment pictures, folders and videos into the new or empty folder ``out``.

    A bad file is recorded and the rest go on. ``on_step`` is given the share done and a status.
    """
    found, problems = find_sources(sources)
    segmenter = segmenter or Segmenter()
    make_fresh_folder(Path(out))
    summary = write_predictions(found, Path(out), segmenter, overlays, on_step)
    summary.problems += problems
    return summary


def write_predictions(
    found: Sequence[Source],
    out: Path,
    segmenter: Segmenter,
    overlays: bool = True,
    on_step: OnStep = stay_quiet,
) -> Summary:
    """The work of ``predict``, once its sources are found and its folder is made."""
    outputs, summary = _Outputs(out, segmenter, overlays), Summary()
    total = sum(count_frames(source.path) if source.is_video else 1 for source in found)
    with (out / "results.jsonl").open("x", buffering=1) as lines:
        for source in found:
            head = {"format_version": FORMAT_VERSION, "source": str(source.path)}
            try:
                for record in outputs.video(source) if source.is_video else outputs.picture(source):
                    lines.write(json.dumps(head | record) + "\n")
                    summary.frames += 1
                    summary.unusable += record["status"] == "unusable"
                    on_step(min(1, summary.frames / total), f"{summary.frames}/{total} frames")
            except InputError as error:
                summary.problems.append(str(error))
                lines.write(json.dumps(head | {"status": "error", "problem": str(error)}) + "\n")
    return summary


@dataclass
class _Outputs:
    folder: Path
    segment: Segmenter
    overlays: bool

    def picture(self, source: Source) -> Iterator[Record]:
        result = self.segment(source.path)
        if self.overlays:
            Image.fromarray(result.overlay()).save(
                self._place(f"overlays/{source.name}.jpg"), quality=90
            )
        yield self._record(result, f"masks/{source.name}.png", None, None)

    def video(self, source: Source) -> Iterator[Record]:
        name = f"overlays/{source.name}.mp4"
        with closing(VideoWriter(self.folder / name)) as writer:
            for frame in read_video(source.path):
                result = self.segment(frame.pixels())
                if self.overlays:
                    self._place(name)
                    writer.write(result.overlay(), frame.time)
                mask = f"masks/{source.name}/{frame.index:06}.png"
                yield self._record(result, mask, frame.index, round(frame.time, 6))

    def _record(self, result: Result, mask: str, frame: int | None, time: float | None) -> Record:
        write_mask(self._place(mask), result.mask, result.classes, by_model=True)
        return {"frame": frame, "time": time, "mask": mask} | result.to_dict()

    def _place(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
