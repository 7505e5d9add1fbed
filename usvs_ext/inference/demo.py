"""Prediction on a scene that the package draws itself."""

from contextlib import closing
from pathlib import Path

from PIL import Image

from usvs_ext.data.scenes import draw_scene
from usvs_ext.files import PathLike, make_fresh_folder
from usvs_ext.inference.outputs import Outputs
from usvs_ext.inference.predict import Summary, write_predictions
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.sources import Source


def demo(out: PathLike, segmenter: Segmenter | None = None, seed: int = 0) -> Summary:
    """Draw ``out/scene.png``, and write beside it what ``predict`` would."""
    out, segmenter = Path(out), segmenter or Segmenter()
    make_fresh_folder(out)
    Image.fromarray(draw_scene(seed, (576, 768)).picture).save(out / "scene.png")
    with closing(Outputs(out.absolute(), masks=True, overlays=True)) as outputs:
        return write_predictions([Source(out / "scene.png", Path("scene"))], outputs, segmenter)
