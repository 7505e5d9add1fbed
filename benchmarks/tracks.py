"""The tracker: on drawn crossings, beside ByteTrack on true boxes, and in the whole product.

    python benchmarks/tracks.py [--sequences FOLDER] [--storm VIDEO] [--no-whole]

A sequence is a folder with video.mp4 and a MOT gt.txt. Scoring those needs `trackers` and
`trackeval`, which bring opencv-python: install them in an environment of their own.
"""

import sys
import time
from pathlib import Path

import numpy as np
import typer

from usvs_ext import Segmenter
from usvs_ext.cli.common import print_table
from usvs_ext.media.sources import find_sources
from usvs_ext.media.video import read_video
from usvs_ext.navigation.tracking.boxes import BoxTracker
from usvs_ext.runtime.feeds import from_files
from usvs_ext.runtime.loop import follow

sys.path.append(str(Path(__file__).parents[1] / "python_tests"))
from test_tracks import crossing

CROSSINGS, RATE, LAST_CLASS = 100, 30, 10
DROPPED, JITTER = 0.2, 0.05
"""The share of the boxes left out, and each side's error as a share of the box's size."""


def on_crossings():
    switches, errors, inside = 0, [], 0
    for seed in range(100, 100 + CROSSINGS):
        tracks, velocity, closest = crossing(seed)
        last, switches = tracks[-1], switches + len({track.id for track in tracks}) - 1
        errors.append(abs(np.hypot(*last.velocity) / np.hypot(*velocity) - 1))
        inside += (
            last.closest_approach.distance_min <= closest <= last.closest_approach.distance_max
        )
    print(f"{CROSSINGS} crossings: {switches} id switches, {inside} closest approaches in bounds")
    print(f"speed off by {np.median(errors):.0%} (median), {max(errors):.0%} (most)")


def read_truth(path):
    """For each frame, the ids and the boxes of the things afloat."""
    rows = np.loadtxt(path, delimiter=",")
    frames = (
        rows[(rows[:, 0] == i + 1) & (rows[:, 7] <= LAST_CLASS)]
        for i in range(int(rows[:, 0].max()))
    )
    return [(r[:, 1].astype(int), np.hstack([r[:, 2:4], r[:, 2:4] + r[:, 4:6]])) for r in frames]


def spoiled(boxes, rng):
    kept = boxes[rng.random(len(boxes)) > DROPPED]
    return kept + rng.normal(0, JITTER, kept.shape) * np.tile(kept[:, 2:] - kept[:, :2], 2)


def by_ours(detections, width):
    tracker = BoxTracker(width)
    for i, boxes in enumerate(detections):
        tracker.step(boxes, i / RATE)
        shown = [t for t in tracker.tracklets if t.id and i / RATE - t.last_seen <= 1]
        shown = [t for t in shown if t.box[2] > 0 and t.box[0] < width]
        yield [t.id for t in shown], [t.box for t in shown]


def by_bytetrack(detections, **settings):
    import supervision
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(frame_rate=RATE, **settings)
    for boxes in detections:
        found = tracker.update(supervision.Detections(boxes, confidence=np.ones(len(boxes))))
        yield found.tracker_id[found.tracker_id >= 0], found.xyxy[found.tracker_id >= 0]


def by_the_product(video):
    for update in follow(from_files(find_sources([video])[0]), Segmenter()):
        yield [t.id for t in update.result.tracks], [t.box for t in update.result.tracks]


def idf1(truth, tracked, least_overlap=0.5):
    from trackeval.datasets._base_dataset import _BaseDataset
    from trackeval.metrics import Identity

    data = {"num_timesteps": len(truth)}
    for side, frames in (("gt", truth), ("tracker", tracked)):
        ids = np.unique(np.concatenate([own for own, _ in frames]))
        data[f"{side}_ids"] = [np.searchsorted(ids, own).astype(int) for own, _ in frames]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(ids), sum(len(i) for i, _ in frames)
    data["similarity_scores"] = [
        _BaseDataset._calculate_box_ious(a, np.reshape(b, (-1, 4)).astype(float), "x0y0x1y1")
        for (_, a), (_, b) in zip(truth, tracked, strict=True)
    ]
    metric = Identity({"THRESHOLD": least_overlap, "PRINT_CONFIG": False})
    return 100 * metric.eval_sequence(data)["IDF1"]


def timed(tracking):
    start, tracked = time.thread_time(), list(tracking)
    return tracked, 1e3 * (time.thread_time() - start) / len(tracked)


def on_sequence(folder, whole):
    truth, rng = read_truth(folder / "gt.txt"), np.random.default_rng(0)
    detections = [spoiled(boxes, rng) for _, boxes in truth]
    width = next(read_video(folder / "video.mp4")).pixels().shape[1]
    list(by_bytetrack(detections[:2]))  # for its imports
    runs = {"ours": by_ours(detections, width)}
    for overlap in (0.01, 0.1, 0.3):
        for kept in (30, 90):
            settings = {"minimum_iou_threshold": overlap, "lost_track_buffer": kept}
            runs[f"ByteTrack {overlap}, {kept}"] = by_bytetrack(detections, **settings)
    if whole:
        runs["the whole product"] = by_the_product(folder / "video.mp4")
    results = {name: timed(run) for name, run in runs.items()}
    rows = [[name, idf1(truth, t), idf1(truth, t, 0.1), ms] for name, (t, ms) in results.items()]
    print_table([folder.name, "IDF1", "at IoU 0.1", "ms a frame"], rows)


def main(
    sequences: Path | None = None, storm: Path | None = None, whole: bool = True, drawn: bool = True
):
    if drawn:
        on_crossings()
    for folder in sorted(sequences.iterdir()) if sequences else ():
        on_sequence(folder, whole)
    if storm:
        print(f"{len({i for ids, _ in by_the_product(storm) for i in ids})} tracks in {storm.name}")


if __name__ == "__main__":
    typer.run(main)
