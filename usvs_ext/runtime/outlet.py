"""Giving each sink a thread and a short queue of its own.

Ctrl-C stops only the main thread, which then waits for these, so every file ends whole.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing

from usvs_ext.runtime.sinks import Sink
from usvs_ext.runtime.update import Update

POLL_SECONDS = 0.002
LAST_WAIT_SECONDS = 5
"""How long the end of a live run waits for a sink that is blocked."""


def deliver(
    updates: Generator[Update, None, None],
    open_sinks: Callable[[], Sequence[Sink]],
    on_update: Callable[[Update], None],
) -> None:
    """Hand each update to each sink. They open at the first, so a wrong camera leaves no files."""
    with ExitStack() as stack, closing(updates):
        outlets: list[Outlet] = []
        for update in updates:
            outlets = outlets or [
                stack.enter_context(Outlet(sink, update.origin.is_live)) for sink in open_sinks()
            ]
            for outlet in outlets:
                outlet.offer(update)
            on_update(update)


class Outlet:
    """In a live run, a sink that falls behind loses its oldest updates, and delays nothing else.

    From files nothing may be lost, so there the loop waits for it.
    """

    def __init__(self, sink: Sink, is_live: bool) -> None:
        self._sink, self._is_live = sink, is_live
        self._waiting, self._changed = deque[Update](maxlen=sink.backlog), threading.Condition()
        self._closing = self._hurried = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._keep_writing, daemon=True)
        self._thread.start()

    def offer(self, update: Update) -> None:
        """Queue an update, or raise what the sink has failed with."""
        with self._changed:
            self._changed.wait_for(self._has_room)
            self._raise_its_error()
            self._waiting.append(update)
            self._changed.notify_all()

    def __enter__(self) -> "Outlet":
        return self

    def __exit__(self, error_type: object, *details: object) -> None:
        """Finish what is queued. Only a run of files that has ended well waits for a reader."""
        with self._changed:
            self._closing, self._hurried = True, self._is_live or error_type is not None
            self._changed.notify_all()
        try:
            self._thread.join(LAST_WAIT_SECONDS if self._is_live else None)
        finally:
            self._hurried = True
        self._raise_its_error()

    def _has_room(self) -> bool:
        return self._is_live or len(self._waiting) < self._sink.backlog or bool(self._error)

    def _raise_its_error(self) -> None:
        error, self._error = self._error, None
        if error:
            raise error

    def _keep_writing(self) -> None:
        try:
            with closing(self._sink):
                while update := self._next():
                    self._sink.write(update)
        except BaseException as error:
            with self._changed:
                self._error = error
                self._changed.notify_all()

    def _next(self) -> Update | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing)
            while self._waiting and self._sink.is_behind(self._is_live):
                if self._hurried:
                    return None
                self._changed.wait(POLL_SECONDS)
            self._changed.notify_all()
            return self._waiting.popleft() if self._waiting else None
