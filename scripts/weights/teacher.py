"""The teacher: a small head on DINOv2's features, which gives each patch its probabilities.

A lesson gives each patch the set of classes that it may be, as often that is all that is known.
MaSTr's frames are all blurred and the dry photos sharp, so a head taught by those two alone goes
by sharpness. The patches in examples.txt add sharp water, reflections, hulls and beaches.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from features import features_of
from sources import OBSTACLE, SKY, WATER, mastr_frames, mastr_mask, photos
from torch import Tensor, nn

from usvs_ext.core.model_info import MARITIME_CLASSES, UNKNOWN
from usvs_ext.data.synthetic.noise import Field
from usvs_ext.preparing.teacher import new_head, probabilities_of

NAMES = [c.name for c in MARITIME_CLASSES] + ["mixed"]
CLASSES, STEPS, PATCHES_A_SET = 3, 600, 192
MARGIN = 0.04
"""How much more like one class's examples than any other's a patch must be, to be taught as it."""
ALWAYS_SKY, ALWAYS_WATER = 0.15, 0.2
"""The shares of an open sea's height, at its top and its bottom, that need no label."""

Lessons = tuple[Tensor, Tensor]
"""For each patch, its features and the classes that it may be."""
Rule = Callable[[Path, Tensor], Tensor]
"""From a picture and its (WIDTH, h, w) features to what is allowed, as (3, h, w)."""


class Teacher:
    def __init__(self, data: Path, work: Path) -> None:
        torch.manual_seed(0)
        self.work = work
        self.examples, self.example_classes = _read_examples(data, work)
        boats = self._lessons(photos(data, "boats"), self._by_examples)
        others = [
            self._lessons(photos(data, "surroundings"), self._by_examples),
            self._lessons(mastr_frames(data)[::5], _by_mask),
            self._lessons(photos(data, "open-sea")[::2], _as_open_sea),
            self._lessons(photos(data, "dry"), _as_dry),
        ]
        self.head = _fit([boats, boats, boats, *others])

    def probabilities(self, path: Path) -> Field:
        """(3, h, w)."""
        return probabilities_of(self.head, features_of(path, self.work)[0].permute(1, 2, 0))

    def _lessons(self, paths: Sequence[Path], rule: Rule) -> Lessons:
        patches, sets = [], []
        for path in paths:
            features = features_of(path, self.work)[0]
            allowed = rule(path, features).permute(1, 2, 0)
            says_something = ~allowed.all(2)
            patches.append(features.permute(1, 2, 0)[says_something])
            sets.append(allowed[says_something])
        return torch.cat(patches), torch.cat(sets)

    def _by_examples(self, path: Path, features: Tensor) -> Tensor:
        likeness = torch.einsum("ec,chw->ehw", self.examples, F.normalize(features.float(), dim=0))
        best = torch.stack([likeness[self.example_classes == i].amax(0) for i in range(len(NAMES))])
        sure = best[:CLASSES] > best.topk(2, 0).values[1] + MARGIN
        return sure | ~sure.any(0)


def _read_examples(data: Path, work: Path) -> tuple[Tensor, Tensor]:
    """Each cluster's mean features, and its place in ``NAMES``."""

    def patch(name: str, x: str, y: str) -> Tensor:
        features = features_of(data / "photos" / name, work)[0].float()
        return features[:, int(y) * features.shape[1] // 1000, int(x) * features.shape[2] // 1000]

    lines = Path(__file__).with_name("examples.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    members = [torch.stack([patch(*place.split(":")) for place in row[1:]]) for row in rows]
    means = torch.stack([F.normalize(own).mean(0) for own in members])
    return F.normalize(means), torch.tensor([NAMES.index(row[0]) for row in rows])


def _by_mask(path: Path, features: Tensor) -> Tensor:
    mask = cv2.resize(mastr_mask(path), features.shape[:0:-1], None, 0, 0, cv2.INTER_NEAREST_EXACT)
    return torch.from_numpy((mask == np.arange(CLASSES)[:, None, None]) | (mask == UNKNOWN))


def _anything_but(features: Tensor, excluded: int) -> Tensor:
    allowed = torch.ones(CLASSES, *features.shape[1:], dtype=torch.bool)
    allowed[excluded] = False
    return allowed


def _as_open_sea(path: Path, features: Tensor) -> Tensor:
    allowed, rows = _anything_but(features, OBSTACLE), features.shape[1]
    allowed[WATER, : round(ALWAYS_SKY * rows)] = False
    allowed[SKY, -round(ALWAYS_WATER * rows) :] = False
    return allowed


def _as_dry(path: Path, features: Tensor) -> Tensor:
    allowed = _anything_but(features, WATER)
    allowed[SKY, features.shape[1] // 2 :] = False
    return allowed


def _fit(sets: Sequence[Lessons]) -> nn.Module:
    """Each step draws as many patches from each set."""
    head = new_head()
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=STEPS)
    for _ in range(STEPS):
        drawn = [(own, torch.randint(len(own[0]), (PATCHES_A_SET,))) for own in sets]
        features, allowed = (torch.cat([own[part][i] for own, i in drawn]) for part in range(2))
        log_p = head(features.float()).log_softmax(1)
        (-log_p.masked_fill(~allowed, -torch.inf).logsumexp(1)).mean().backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return head.eval()
