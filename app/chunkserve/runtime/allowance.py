"""A bound on what callers keep in use together, which no caller can use up for the others."""

import asyncio
import threading
from collections import Counter
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from chunkserve.errors import Busy
from chunkserve.runtime.callers import current_caller


def must_make_way(held: int, newcomer_held: int, amount: int = 1) -> bool:
    """Whether a caller that holds `held` gives way to one that asks for `amount` more.

    Near equals do not, or they would keep ending each other's work.
    """
    return held >= newcomer_held + 1.5 * amount


@dataclass(eq=False, slots=True)
class _Claim:
    caller: Hashable
    thing_id: int
    amount: int
    size: int
    loop: asyncio.AbstractEventLoop
    # It has no end until the claim is shed.
    timeout: asyncio.Timeout


class Allowance:
    """A shared limit. One caller may use all of it, but once it is full, the one that holds most makes way.

    If nobody holds more than the newcomer would, something at least twice as large makes way, even if it is
    the newcomer's own: several clients may share an address. Otherwise the newcomer is refused.
    """

    def __init__(self, capacity: int, what: str, *, room_for: int = 1) -> None:
        """`what` is what `capacity` counts, for the refusal.

        The caller that holds most gets a thing only while `room_for` like it would fit, so that large things
        leave room for small ones.
        """
        self.capacity = capacity
        self.used = 0
        self._what, self._room_for = what, room_for
        self._claims: dict[_Claim, None] = {}
        self._held: Counter[Hashable] = Counter()
        self._users: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    def held_by(self, caller: Hashable) -> int:
        return self._held[caller]

    @asynccontextmanager
    async def taken(self, amount: int = 1, *, size: int = 0, thing: object = None) -> AsyncIterator[None]:
        """Raises `Busy` at once if there is no room, or out of the block if that has to make way.

        `size` tells large work from small where `amount` does not. A `thing` that several use counts once.
        """
        timeout = asyncio.timeout(None)
        thing_id = id(timeout if thing is None else thing)
        claim = _Claim(
            current_caller(), thing_id, amount, size or amount, asyncio.get_running_loop(), timeout
        )
        with self._lock:
            self._admit(claim)
        try:
            async with timeout:
                yield
        except TimeoutError:
            if timeout.expired():
                raise self._refusal() from None
            raise
        finally:
            with self._lock:
                self._remove(claim)

    def _admit(self, new: _Claim) -> None:
        if new.thing_id not in self._users:
            self._make_room(new)
            self.used += new.amount
        self._claims[new] = None
        self._held[new.caller] += new.amount
        self._users[new.thing_id] += 1

    def _make_room(self, new: _Claim) -> None:
        """Alone, anything fits."""
        is_full = self.used + new.amount > self.capacity
        is_nearly_full = self.used + self._room_for * new.amount > self.capacity
        if (
            self.used
            and is_nearly_full
            and not is_full
            and self._held[new.caller] == max(self._held.values())
        ):
            raise self._refusal()
        while self.used and self.used + new.amount > self.capacity:
            self._shed(self._in_the_way_of(new))

    def _in_the_way_of(self, new: _Claim) -> _Claim:
        """The largest claim of whoever holds most, and the newest of equals, which has least to lose."""
        own, held = self._held[new.caller], self._held
        greedy = {caller for caller, amount in held.items() if must_make_way(amount, own, new.amount)}
        claims = [
            claim
            for claim in reversed(self._claims)
            if claim.caller in greedy or (claim.size >= 2 * new.size and held[claim.caller] >= own)
        ]
        if not claims:
            raise self._refusal()
        return max(claims, key=lambda claim: (held[claim.caller], claim.size))

    def _shed(self, chosen: _Claim) -> None:
        """Ends every use that its caller makes of that thing."""
        for claim in list(self._claims):
            if claim.thing_id == chosen.thing_id and claim.caller == chosen.caller:
                self._remove(claim)
                claim.loop.call_soon_threadsafe(_expire, claim.timeout)

    def _remove(self, claim: _Claim) -> None:
        if claim in self._claims:
            del self._claims[claim]
            subtract(self._held, claim.caller, claim.amount)
            if not subtract(self._users, claim.thing_id, 1):
                self.used -= claim.amount

    def _refusal(self) -> Busy:
        detail = f"the server has room for {self.capacity:,} {self._what}, and is full; try again shortly"
        return Busy(detail, limit=self.capacity)


def _expire(timeout: asyncio.Timeout) -> None:
    with suppress(RuntimeError):  # its block has ended meanwhile
        timeout.reschedule(0)


def subtract(counts: Counter[Any], key: Hashable, amount: int) -> int:
    """Returns what is left, and keeps no entry for zero."""
    left = counts[key] = counts[key] - amount
    if not left:
        del counts[key]
    return left
