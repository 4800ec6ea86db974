"""Turns Ctrl-C and SIGTERM into a request to save and stop."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class Stopped(KeyboardInterrupt):
    """The run has saved, because this process or another one received a signal."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextlib.contextmanager
def noting_signals() -> Iterator[list[int]]:
    """Yields the signals received so far. A second Ctrl-C acts at once.

    A second SIGTERM does not, because schedulers and the scripts in between each send their own.
    """
    received: list[int] = []
    # Python lets only the main thread handle signals.
    main = threading.current_thread() is threading.main_thread()
    previous = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if main}

    def note(number: int, _: object) -> None:
        received.append(number)
        if number == signal.SIGINT:
            signal.signal(number, previous[signal.SIGINT])

    for number in previous:
        signal.signal(number, note)
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
