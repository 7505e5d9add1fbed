"""Prediction on a scene that the package draws itself."""

from pathlib import Path

from PIL import Image

from usvs_ext.core.files import PathLike, make_fresh_folder, user_path
from usvs_ext.data.scenes import draw_scene
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.sources import Source
from usvs_ext.runtime.feeds import from_files
from usvs_ext.runtime.loop import follow
from usvs_ext.runtime.outlet import deliver
from usvs_ext.runtime.predict import Summary
from usvs_ext.runtime.sinks import Overlays, Records


def demo(out: PathLike, segmenter: Segmenter | None = None, seed: int = 0) -> Summary:
    """Draw ``out/scene.png``, and write beside it what ``predict`` would."""
    out, segmenter = user_path(out), segmenter or Segmenter()
    make_fresh_folder(out)
    Image.fromarray(draw_scene(seed, (576, 768)).picture).save(out / "scene.png")
    feed, summary = from_files([Source(out / "scene.png", Path("scene"))]), Summary()
    deliver(
        follow(feed, segmenter), lambda: [Records(out, masks=True), Overlays(out)], summary.count
    )
    return summary
