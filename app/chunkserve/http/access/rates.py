"""Holds each player to their rate, by the generic cell rate algorithm.

A player's state is one number: the time at which all their batches so far are paid for. A batch that makes
much work counts as several. It is let through whole, and the batches after it wait until it is paid for.

A unit of work is about what it takes to change one chunk and all that follows: its file, its summary, and the
search for cells that fall.
"""

import math
import time
from http import HTTPStatus

from chunkserve.http.access.grants import DEFAULT_MAX_CELLS, Player
from chunkserve.http.errors import HttpProblem
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.receipts import receipt_name

BODY_BYTES_PER_WORK = 1024
WORK_PER_SPILL = 3
# A token's `max_cells` buys this much work in each batch: 32 units by default, enough for a floor of 64 × 64.
_CELLS_PER_WORK = 128
_BURST_SECONDS = 1.0
_REMEMBERED_PLAYERS = 65_536


class WorkerRates:
    """Each player's charges on this worker. They need no lock, and count refused batches too."""

    def __init__(self) -> None:
        # Requests are counted before they are read, and their work apart, as it becomes known.
        self._requests_paid_until: dict[str, float] = {}
        self._work_paid_until: dict[str, float] = {}

    def admit(self, player: Player, arrived: float) -> None:
        """Charges for a request, or raises if the player has to wait."""
        tables = self._requests_paid_until, self._work_paid_until
        _refuse_debt(player, max(table.get(player.sub, 0) for table in tables), arrived)
        _charge_in(self._requests_paid_until, player, arrived, 1)

    def check_work(self, player: Player) -> None:
        _refuse_debt(player, self._work_paid_until.get(player.sub, 0), time.time())

    def charge_work(self, player: Player, work: float) -> None:
        _charge_in(self._work_paid_until, player, time.time(), _batches_worth(work, player))


class WorldRate:
    """A player's committed batches, counted in the store so that more workers do not multiply the rate."""

    def __init__(self, draft: Draft, player: Player, arrived: float) -> None:
        """Raises if the player has to wait."""
        self._draft, self._player, self._arrived = draft, player, arrived
        self._name = receipt_name("rate", player.sub)
        self._paid_until = float(draft.receipt(self._name) or 0)
        _refuse_debt(player, self._paid_until, arrived)

    def charge(self, work: float) -> None:
        batches = max(_batches_worth(work, self._player), 1)
        paid_until = _charged(self._player, self._paid_until, self._arrived, batches)
        self._draft.put_receipt(self._name, repr(paid_until).encode())


def _batches_worth(work: float, player: Player) -> float:
    return work * _CELLS_PER_WORK / max(player.max_cells, DEFAULT_MAX_CELLS)


def _charge_in(paid_until: dict[str, float], player: Player, now: float, batches: float) -> None:
    paid_until[player.sub] = _charged(player, paid_until.pop(player.sub, 0), now, batches)
    if len(paid_until) > _REMEMBERED_PLAYERS:
        del paid_until[next(iter(paid_until))]


def _charged(player: Player, paid_until: float, now: float, batches: float) -> float:
    return max(paid_until, now) + batches / player.rate


def _refuse_debt(player: Player, paid_until: float, now: float) -> None:
    wait_seconds = paid_until - now - max(_BURST_SECONDS - 1 / player.rate, 0)
    if wait_seconds > 0:
        raise HttpProblem(
            f"this token allows {player.rate:g} {'batch' if player.rate == 1 else 'batches'} a second, "
            "and a long or scattered batch counts as several",
            HTTPStatus.TOO_MANY_REQUESTS,
            headers={"Retry-After": str(math.ceil(wait_seconds))},
            limit=player.rate,
        )
