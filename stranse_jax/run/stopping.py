"""Putting SIGTERM off until a run has saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class Stopped(SystemExit):
    """All processes have saved, and end with the status that SIGTERM would have given."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


class Sigterm:
    """Notes the signal within `deferred`. A program's own handler is left alone, and so are other threads."""

    def __init__(self) -> None:
        self.arrived = False
        is_main = threading.current_thread() is threading.main_thread()
        self._is_free = is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL

    def deferred(self) -> contextlib.AbstractContextManager[None]:
        return self._handled(defer=True)

    def prompt(self) -> contextlib.AbstractContextManager[None]:
        """Within `deferred`, for long work that starts with nothing unsaved."""
        return self._handled(defer=False)

    @contextlib.contextmanager
    def _handled(self, defer: bool) -> Iterator[None]:
        self._set(defer)
        try:
            yield
        except BaseException:
            self.arrived = False  # The run is ending anyway, and for a reason that should be heard.
            raise
        finally:
            self._set(not defer)

    def _set(self, defer: bool) -> None:
        if self._is_free:
            signal.signal(signal.SIGTERM, self._note if defer else signal.SIG_DFL)
        if self.arrived and not defer:
            signal.raise_signal(signal.SIGTERM)

    def _note(self, *_: object) -> None:
        self.arrived = True
