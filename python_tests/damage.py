"""Ways to damage a file, and the check that a reader survives them.

``USVS_FUZZ=100`` gives a hundred times as many cases.
"""

import os
import random

from usvs_ext import InputError

SCALE = int(os.environ.get("USVS_FUZZ", 1))
TOKENS = [b"-1", b"0", b"1e999", b"9" * 30, b"NaN", b"null", b"[]", b"{}", b'""', b"[[1]]", b"1.5"]
TOKENS += [b"true", b"\0", b"\xff", b"\n", b'"', b",", b":", b"*a", b"[" * 3000, b"x" * 200_000]
ODD_VALUES = [None, -1, 0, 10**30, 1.5, float("nan"), True, "", "x", [], {}, [[1]], [0] * 300]


def mutations(data, count):
    """The bytes with a few cut, changed or put in, or cut off."""
    for seed in range(count * SCALE):
        chance, changed = random.Random(seed), bytearray(data)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(min(len(changed), chance.choice([300, 10**9])) or 1)
            kind = chance.randrange(8)
            if kind < 3:
                changed[at : at + 1] = chance.randbytes(1)
            elif kind < 7:
                changed[at : at + chance.randrange(4)] = chance.choice(TOKENS)
            else:
                del changed[at:]
        yield bytes(changed)


def variations(document):
    """The JSON document with each of its parts in turn left out, or given each odd value."""
    yield from ODD_VALUES
    if isinstance(document, dict):
        for key, value in document.items():
            yield {k: v for k, v in document.items() if k != key}
            yield from (document | {key: other} for other in variations(value))
    elif isinstance(document, list) and document:
        yield from ([other, *document[1:]] for other in variations(document[0]))


def survives(read, inputs):
    """Both outcomes must occur, or the damage tells us nothing."""
    outcomes = set()
    for given in inputs:
        try:
            read(given)
            outcomes.add("read")
        except InputError as error:
            outcomes.add("refused" if str(error) else "refused in silence")
    assert outcomes == {"read", "refused"}


def survives_damage(path, read, count=60):
    whole = path.read_bytes()
    survives(lambda data: (path.write_bytes(data), read(path)), [whole, *mutations(whole, count)])
