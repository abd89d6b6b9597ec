"""Which of a ledger's charges add up, when some are to disjoint sets of people.

Partitions form a tree, and a person is in the sets along one path from its root. Given the releases
on those, all others are post-processing. So the cost is that of the costliest path, and a cap on it
holds however each fit was chosen (Smith and Thakurta 2022).
"""

import math
from urllib.parse import quote, unquote

from skdppca.privacy._ledgers import Charge


def subpartition(parent: str | None, name: str) -> str:
    """As the ledger has it: the names from the root, each percent-encoded, joined by slashes."""
    quoted = quote(name, safe=" ", errors="surrogatepass")
    return quoted if parent is None else f"{parent}/{quoted}"


def names_in(partition: str | None) -> list[str]:
    return [unquote(name, errors="surrogatepass") for name in (partition or "").split("/") if name]


def total(charges: list[Charge]) -> float:
    return math.hypot(*(charge.mu for charge in charges))


def concerning(charges: list[Charge], partition: str | None) -> list[Charge]:
    """Those that concern anyone in the partition."""
    return [
        each
        for each in charges
        if _holds(each.partition, partition) or _holds(partition, each.partition)
    ]


def costliest(charges: list[Charge], partition: str | None) -> list[Charge]:
    """Those that concern the person in the partition who has lost the most."""
    own: dict[str | None, float] = {}
    for each in charges:
        own[each.partition] = math.hypot(own.get(each.partition, 0.0), each.mu)

    def cost(end: str | None) -> float:
        names = end.split("/") if end else []
        return math.hypot(*(own.get("/".join(names[: at + 1]), 0.0) for at in range(len(names))))

    end = max([partition, *(each for each in own if _holds(partition, each))], key=cost)
    return [each for each in charges if _holds(each.partition, end)]


def _holds(outer: str | None, inner: str | None) -> bool:
    return outer is None or (inner is not None and f"{inner}/".startswith(f"{outer}/"))
