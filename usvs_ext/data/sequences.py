"""Splitting so that neighbouring frames, which are nearly the same, stay on one side."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence

from usvs_ext.core.errors import InputError
from usvs_ext.data.samples import Sample

VAL_SHARE = 0.1
MOST_OVERSHOOT = 3.4
"""Whole sequences may fill validation to so many times its share: by default, a third of all."""
RUN_LENGTH = 25
GUARD, GUARD_SHARE = 2, 0.1
"""So many frames beside a run go to neither side, but no more than this share of a small set."""
SECONDS_AN_HOUR = 3600


def sequence_of(name: str) -> str:
    """A frame's name up to its last number. Frames named by Unix time are grouped by the hour."""
    if match := re.fullmatch(r"(.*?)(?<!\d)(1\d{9})[._]\d+", name):
        return f"{match[1]}{int(match[2]) // SECONDS_AN_HOUR}"
    return re.sub(r"(?<!\d)\d+(\.\d+)?[^\d/]*$", "", name)


def split_by_sequence(
    samples: Sequence[Sample], share: float = VAL_SHARE, seed: int = 0
) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples, with about ``share`` of them in validation.

    Whole sequences are held out. If all are too long for that, runs of consecutive frames are, and
    the frames next to each run go to neither side.
    """
    if not 0 < share <= 0.5:
        raise InputError(f"the validation share must be above 0 and at most 0.5, got {share}")
    if len(samples) < 2:
        raise InputError("a set needs at least two labelled pictures to be split")
    sequences = defaultdict(list)
    for index, sample in enumerate(samples):
        sequences[sequence_of(sample.name)].append(index)
    wanted, chance = max(1, round(share * len(samples))), random.Random(seed)

    def take(groups: list[list[int]], most: int) -> set[int]:
        held: set[int] = set()
        for group in chance.sample(groups, len(groups)):
            if len(held) < wanted and len(held) + len(group) <= most:
                held.update(group)
        return held

    most = min(round(MOST_OVERSHOOT * wanted), len(samples) // 2)
    held = barred = take(list(sequences.values()), most)
    if len(held) < wanted / 2:
        length = min(RUN_LENGTH, wanted)
        guard = min(GUARD, int(GUARD_SHARE * len(samples)))
        runs = [s[i : i + length] for s in sequences.values() for i in range(0, len(s), length)]
        held = take(runs, min(wanted + length // 2, len(samples) - 1))
        barred = {
            index
            for s in sequences.values()
            for place, index in enumerate(s)
            if held.intersection(s[max(0, place - guard) : place + guard + 1])
        }
    return [s for i, s in enumerate(samples) if i not in barred], [samples[i] for i in sorted(held)]
