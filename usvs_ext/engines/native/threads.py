"""Using fewer threads while other programs have some of the cores.

A thread that waits for a core holds up all the others, by more than its help is worth.
"""

import time
from collections.abc import Callable

SLOW_RUNS = 2
"""After this many in a row that fewer threads would have beaten, it takes fewer."""
LEAST_PAUSE, MOST_PAUSE = 6, 100
"""After so many runs it tries all of them again. The pause doubles while that keeps failing."""


class ThreadCount:
    """Times each run, and says in ``now`` how many threads the next should have."""

    def __init__(self, most: int, clock: Callable[[], float] = time.perf_counter) -> None:
        self.most, self.fewer, self._clock = most, max(1, most // 2), clock
        self._seconds_with_fewer = 0.0
        self._slow_runs = self._runs_with_all = 0
        self._pause = LEAST_PAUSE
        self._left_with_fewer = 2  # one to warm up, and one for a time to compare with

    @property
    def now(self) -> int:
        """The number of threads to use."""
        return self.fewer if self._left_with_fewer else self.most

    def run(self, work: Callable[[int], None]) -> None:
        """Call ``work(threads)``."""
        start = self._clock()
        work(self.now)
        seconds = self._clock() - start
        if self._left_with_fewer:
            self._left_with_fewer -= 1
            self._seconds_with_fewer = min(seconds, self._seconds_with_fewer or seconds)
            return
        self._slow_runs = self._slow_runs + 1 if seconds > self._seconds_with_fewer else 0
        self._runs_with_all += 1
        if self._slow_runs == SLOW_RUNS:
            has_failed_again = self._runs_with_all <= LEAST_PAUSE
            self._pause = min(2 * self._pause, MOST_PAUSE) if has_failed_again else LEAST_PAUSE
            self._slow_runs, self._runs_with_all, self._left_with_fewer = 0, 0, self._pause
