"""Holds each player to their rate, by the generic cell rate algorithm.

A player's state is one number: the time at which all their batches so far are paid for.
"""

import math
from http import HTTPStatus

from chunkserve.http.errors import HttpProblem
from chunkserve.http.grants import Player
from chunkserve.world.draft import Draft
from chunkserve.world.receipts import receipt_name

_BURST_SECONDS = 1.0
_REMEMBERED_PLAYERS = 65_536


class WorkerRates:
    """Counts every request to this worker, so that a flood is refused before it is read or takes a lock."""

    def __init__(self) -> None:
        self._paid_until: dict[str, float] = {}

    def charge(self, player: Player, arrived: float) -> None:
        paid_until = _charged(player, self._paid_until.get(player.sub, 0), arrived)
        self._paid_until.pop(player.sub, None)
        self._paid_until[player.sub] = paid_until
        if len(self._paid_until) > _REMEMBERED_PLAYERS:
            del self._paid_until[next(iter(self._paid_until))]


def charge_world(draft: Draft, player: Player, arrived: float) -> None:
    """Counts committed batches in the store, so that more workers do not multiply the rate."""
    name = receipt_name("rate", player.sub)
    paid_until = _charged(player, float(draft.receipt(name) or 0), arrived)
    draft.put_receipt(name, repr(paid_until).encode())


def _charged(player: Player, paid_until: float, now: float) -> float:
    interval = 1 / player.rate
    wait_seconds = paid_until - now - max(_BURST_SECONDS - interval, 0)
    if wait_seconds > 0:
        raise HttpProblem(
            f"this token allows {player.rate:g} {'batch' if player.rate == 1 else 'batches'} a second",
            HTTPStatus.TOO_MANY_REQUESTS,
            headers={"Retry-After": str(math.ceil(wait_seconds))},
            limit=player.rate,
        )
    return max(paid_until, now) + interval
