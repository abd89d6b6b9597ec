"""Where an accountant keeps its charges: in this process, or in an SQLite file.

The file's format is in docs/budgets.md. A change to it needs a new version and a migration.
"""

import hashlib
import json
import os
import sqlite3
import struct
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from skdppca.exceptions import LedgerError

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"DPCA")
_FORMAT_1 = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    CREATE TABLE ledger (identity TEXT, eps REAL, delta REAL, digest TEXT);
    CREATE TABLE charges (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, mu REAL NOT NULL,
        seeded INTEGER NOT NULL, charged_at TEXT DEFAULT CURRENT_TIMESTAMP
    );
"""
_TO_FORMAT_2 = (
    "ALTER TABLE ledger ADD COLUMN unit TEXT NOT NULL DEFAULT 'row'",
    "ALTER TABLE charges ADD COLUMN partition TEXT",
    "PRAGMA user_version = 2",
)


class Charge(NamedTuple):
    name: str
    mu: float
    seeded: bool
    partition: str | None = None  # None charges everyone; a name, one of several disjoint sets


# It is shown the earlier charges while the ledger is locked, and raises to refuse a new one.
Gate = Callable[[list[Charge]], None]


class MemoryLedger:
    """A list behind a lock. Unpickled beside its original, it is the original; else read-only."""

    def __init__(self, token: str, charges: list[Charge], process: int | None) -> None:
        self._token, self._charges, self._process = token, charges, process
        self._lock = threading.Lock()

    @classmethod
    def new(cls) -> "MemoryLedger":
        token = uuid.uuid4().hex
        ledger = _ORIGINALS[token] = cls(token, [], os.getpid())
        return ledger

    def charges(self) -> list[Charge]:
        return list(self._charges)

    def append(self, charge: Charge, gate: Gate) -> None:
        if self._process != os.getpid():
            raise LedgerError(
                "This BudgetAccountant is a copy of one that lives in another process's memory, so "
                "its charges would be lost. Use BudgetAccountant(eps, delta, path=...), which "
                "processes can share, or fit in threads."
            )
        with self._lock:
            gate(self._charges)
            self._charges.append(charge)

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self._token, self.charges())


_ORIGINALS: weakref.WeakValueDictionary[str, MemoryLedger] = weakref.WeakValueDictionary()


def _revive(token: str, charges: list[Charge]) -> MemoryLedger:
    return _ORIGINALS.get(token) or MemoryLedger(token, charges, None)


class FileLedger:
    """Each operation is one transaction on a new connection, so copies can go anywhere."""

    _unit = "row"  # that of a ledger from a pickle of format 1

    def __init__(self, path: Path, eps: float, delta: float, unit: str) -> None:
        self._path, self._cap, self._unit = str(path), (eps, delta), unit
        self._identity: str | None = None
        self._seen: list[Charge] = []
        if not os.path.lexists(path):
            self._create()
        with self._transaction("DEFERRED") as (database, _):
            (self._identity,) = database.execute("SELECT identity FROM ledger").fetchone()

    def charges(self) -> list[Charge]:
        with self._transaction("DEFERRED") as (_, charges):
            return charges

    def append(self, charge: Charge, gate: Gate) -> None:
        with self._transaction("IMMEDIATE") as (database, charges):
            gate(charges)
            charges.append(charge)
            _upgrade(database)
            columns = "name, mu, seeded, partition"
            database.execute(f"INSERT INTO charges ({columns}) VALUES (?, ?, ?, ?)", charge)
            database.execute("UPDATE ledger SET digest = ?", [_digest(self._unit, charges)])

    def _create(self) -> None:
        # The file appears whole or not at all, so an empty one always means damage.
        identity = uuid.uuid4().hex
        draft = Path(f"{self._path}.{identity}.new")
        try:
            with closing(sqlite3.connect(draft)) as database, database:
                database.executescript(_FORMAT_1)
                _upgrade(database)
                row = identity, *self._cap, _digest(self._unit, []), self._unit
                database.execute("INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", row)
            os.link(draft, self._path)
        except FileExistsError:
            pass  # Another process was first, and its ledger is the one to use.
        except (sqlite3.Error, OSError) as error:
            raise self._refusal(f"cannot be created ({error})") from error
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[tuple[sqlite3.Connection, list[Charge]]]:
        seen = self._seen  # Taken first, as another thread may go on to see more.
        if not os.path.exists(self._path):
            raise self._refusal("is missing")
        address = f"{Path(self._path).as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=60, uri=True)) as database, database:
                database.execute(f"BEGIN {kind}")
                charges = self._verified_charges(database)
                if charges[: len(seen)] != seen:
                    raise self._refusal("has been replaced by an older copy")
                yield database, charges
            self._seen = charges
        except sqlite3.Error as error:
            raise self._refusal(f"is corrupt or cannot be used ({error})") from error

    def _verified_charges(self, database: sqlite3.Connection) -> list[Charge]:
        if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise self._refusal("is corrupt, or is not a ledger")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise self._refusal(f"has format version {version}, from a newer skdppca; upgrade")
        unit, partition = ("unit", "partition") if version > 1 else ("'row'", "NULL")
        header = database.execute(
            f"SELECT identity, eps, delta, digest, {unit} FROM ledger"
        ).fetchall()
        rows = database.execute(f"SELECT name, mu, seeded, {partition} FROM charges ORDER BY id")
        charges = [Charge(name, mu, bool(seeded), part) for name, mu, seeded, part in rows]
        readable = len(header) == 1 and all(isinstance(each.mu, float) for each in charges)
        if not readable or header[0][3] != _digest(header[0][4], charges, version):
            raise self._refusal("is corrupt: its charges do not match their checksum")
        identity, eps, delta, _, unit = header[0]
        if self._identity not in (None, identity):
            raise self._refusal("has been replaced by another ledger")
        if (eps, delta) != self._cap:
            raise self._refusal(f"has the cap (eps, delta) = {eps, delta}, not {self._cap}")
        if unit != self._unit:
            raise self._refusal(f"has unit={unit!r}, not {self._unit!r}")
        return charges

    def _refusal(self, cause: str) -> LedgerError:
        return LedgerError(f"The budget ledger at path {self._path} {cause}. Nothing was spent.")


def _upgrade(database: sqlite3.Connection) -> None:
    """Bring the file to today's format, within the caller's transaction."""
    if database.execute("PRAGMA user_version").fetchone()[0] < 2:
        for statement in _TO_FORMAT_2:
            database.execute(statement)


def _digest(unit: str, charges: list[Charge], version: int = FORMAT_VERSION) -> str:
    packed = b"".join(struct.pack("<d?", charge.mu, charge.seeded) for charge in charges)
    if version > 1:
        packed += json.dumps([unit, *(each.partition for each in charges)], default=repr).encode()
    return hashlib.sha256(packed).hexdigest()
