"""Pictures and sets at sizes that nothing was tuned to, and the least work that they take."""

from functools import cache, partial

import av
import cv2
import drawn
import numpy as np

from usvs_ext import Segmenter
from usvs_ext.data.scenes import draw_scene
from usvs_ext.inference.stages import prepare

SIZES = {"odd": (719, 1277), "1080p": (1080, 1920), "4K": (2160, 3840)}
FILES = 12


@cache
def scene(size):
    """Drawn at no more than 1080p, which is slow enough."""
    small = draw_scene(3, min(SIZES[size], SIZES["1080p"]))
    picture = cv2.resize(small.picture, SIZES[size][::-1], interpolation=cv2.INTER_CUBIC)
    return picture, cv2.resize(small.mask, SIZES[size][::-1], interpolation=cv2.INTER_NEAREST)


def write_set(folder, size):
    for i in range(FILES):
        picture, mask = (np.roll(pixels, 40 * i, 1) for pixels in scene(size))
        drawn.save(folder / "images" / f"{i}.jpg", picture)
        drawn.save(folder / "masks" / f"{i}.png", mask)
    (folder / "classes.txt").write_text("obstacle\nwater\nsky\n")
    return folder


def bare_network():
    """On an engine of its own, as one that has met other work may be using fewer threads."""
    segment = Segmenter()
    return partial(segment.pipeline.engine.run, prepare(scene("odd")[0], segment.info))


def floor_of(folder, with_network=True):
    """OpenCV decodes each file, and the bare network runs once for each picture."""
    paths, network = sorted(folder.rglob("*.[jp][pn]g")), bare_network()

    def work():
        for path in paths:
            cv2.imread(path, cv2.IMREAD_UNCHANGED)
            if with_network and path.suffix == ".jpg":
                network()

    return {"floor: decoding and the network" if with_network else "floor: decoding": work}


def floor_of_video(video):
    network = bare_network()

    def work():
        with av.open(video) as container:
            for frame in container.decode(video=0):
                frame.to_ndarray(format="rgb24"), network()

    return {"floor: decoding and the network": work}
