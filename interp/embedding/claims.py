"""One thread at a time may use a VM."""

import time
from _thread import get_ident
from collections.abc import Callable

from interp.machine.natives import natives, with_gil
from interp.native.state.thread import Thread


class ClaimLock:
    """Like an RLock that never waits. `interp/native/calls/claims.py` says why it isn't one."""

    def __init__(self, thread: Thread) -> None:
        self.acquire: Callable[[], bool] = with_gil(natives.claim, thread)
        self.release: Callable[..., None] = with_gil(natives.unclaim, thread)
        self._crossing = thread.crossing

    def is_owned(self) -> bool:
        """By this thread."""
        return self._crossing.claims > 0 and self._crossing.claimant == get_ident()

    def set_aside(self) -> int:
        """Undo every claim, whoever made it. Gives what `take_back` needs."""
        claims, self._crossing.is_open, self._crossing.claims = self._crossing.claims, False, 0
        return claims

    def take_back(self, claims: int) -> None:
        while not self.acquire():
            time.sleep(0.001)
        self._crossing.claims = claims
