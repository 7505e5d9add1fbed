"""Work that is done a step ahead, on another thread."""

import threading

import pytest

from usvs_ext.core.ahead import ahead


def test_items_keep_their_order_and_an_error_comes_in_its_turn():
    def items():
        yield from (0, 1, 2)
        raise KeyError

    taken = []
    with pytest.raises(KeyError):
        taken.extend(ahead(items()))
    assert taken == [0, 1, 2]


def test_it_stays_one_item_ahead_and_closes_its_source():
    made, has_made_the_next, is_closed = [], threading.Event(), threading.Event()

    def items():
        try:
            for i in range(9):
                made.append(i)
                if i == 1:
                    has_made_the_next.set()
                yield i
        finally:
            is_closed.set()

    coming = ahead(items())
    assert next(coming) == 0 and has_made_the_next.wait(30)
    coming.close()
    assert (made, is_closed.is_set()) == ([0, 1], True)
