"""Where an accountant keeps its charges: in this process, or in an SQLite file.

The file's format is in docs/saved_format.md. A change needs a new version and a migration.
"""

import hashlib
import json
import os
import sqlite3
import stat
import struct
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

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
# In seconds. Ctrl-C cannot interrupt SQLite's wait for a lock, so each one is short.
_PATIENCE, _ONE_WAIT = 30.0, 0.1
_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked: another process or connection has held it for too long",
    sqlite3.SQLITE_READONLY: "is read-only, or its folder is",
    sqlite3.SQLITE_PERM: "may not be used",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its permissions and its folder's",
    sqlite3.SQLITE_FULL: "is on a full disk",
    sqlite3.SQLITE_IOERR: "could not be read or written",
}


class Charge(NamedTuple):
    name: str
    mu: float
    seeded: bool
    partition: str | None = None  # None charges everyone; see `_partitions`


# It is shown the earlier charges while the ledger is locked, and raises to refuse a new one.
Gate = Callable[[list[Charge]], None]
Known = tuple[str, list[Charge]]  # a ledger's identity, and the charges seen in it
_Work = Callable[[sqlite3.Connection, list[Charge]], None]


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

    @classmethod
    def revived(cls, token: str, charges: list[Charge]) -> "MemoryLedger":
        return _ORIGINALS.get(token) or cls(token, charges, None)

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

    def known(self) -> Known:
        return self._token, self.charges()


_ORIGINALS: weakref.WeakValueDictionary[str, MemoryLedger] = weakref.WeakValueDictionary()


class FileLedger:
    """Each operation is one transaction on a new connection, so copies can go anywhere."""

    def __init__(
        self, path: Path, cap: tuple[float, float], unit: str, known: Known | None = None
    ) -> None:
        """A copy has what its original `known`, and does not touch the file until it is used."""
        self._path, self._cap, self._unit = str(path), tuple(cap), unit
        self._identity, self._seen = known or ("", [])
        if not known:
            if not os.path.lexists(path):
                self._create()
            self._transact("DEFERRED", self._remember_identity)

    def known(self) -> Known:
        return self._identity, self._seen

    def charges(self) -> list[Charge]:
        return self._transact("DEFERRED", lambda database, charges: None)

    def append(self, charge: Charge, gate: Gate) -> None:
        def insert(database: sqlite3.Connection, charges: list[Charge]) -> None:
            gate(charges)
            charges.append(charge)
            _upgrade(database)
            columns = "name, mu, seeded, partition"
            database.execute(f"INSERT INTO charges ({columns}) VALUES (?, ?, ?, ?)", charge)
            database.execute("UPDATE ledger SET digest = ?", [_digest(self._unit, charges)])

        self._transact("IMMEDIATE", insert)

    def _remember_identity(self, database: sqlite3.Connection, charges: list[Charge]) -> None:
        (self._identity,) = database.execute("SELECT identity FROM ledger").fetchone()

    def _create(self) -> None:
        # The file appears whole or not at all, so an empty one always means damage. The commit of
        # its first charge syncs the folder, and with it this link.
        identity = uuid.uuid4().hex
        draft = Path(self._path).with_name(f"{identity}.new")
        try:
            draft.touch()  # Its error names the cause, which SQLite's does not.
            with _connected(draft) as database:
                database.executescript(_FORMAT_1)
                _upgrade(database)
                row = identity, *self._cap, _digest(self._unit, []), self._unit
                database.execute("INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", row)
            os.link(draft, self._path)
        except FileExistsError:
            pass  # Another process was first, and its ledger is the one to use.
        except (sqlite3.Error, OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise self._refusal(f"cannot be created ({cause})") from error
        finally:
            with suppress(OSError, ValueError):
                draft.unlink()

    def _transact(self, kind: str, work: _Work) -> list[Charge]:
        """Run `work` on the verified charges, and commit. If the file is locked, start again."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            seen = self._seen  # Taken first, as another thread may go on to see more.
            self._check_file()
            try:
                with _connected(Path(self._path)) as database:
                    database.execute(f"BEGIN {kind}")
                    charges = self._verified_charges(database)
                    if charges[: len(seen)] != seen:
                        raise self._refusal("has been replaced by an older copy")
                    work(database, charges)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._refusal(f"{_CAUSES.get(code, 'is corrupt')} ({error})") from error
                time.sleep(_ONE_WAIT / 10)  # SQLite may refuse at once, to avoid a deadlock.
            else:
                self._seen = charges
                return charges

    def _check_file(self) -> None:
        # Opening it to see would drop the locks that other threads of this process hold on it.
        try:
            mode = os.stat(self._path).st_mode
        except FileNotFoundError:
            raise self._refusal("is missing") from None
        except OSError as error:
            raise self._refusal(f"cannot be reached ({error.strerror})") from error
        if not stat.S_ISREG(mode):
            raise self._refusal("is a folder, or otherwise not a file")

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
        readable = len(header) == 1 and all(
            isinstance(each.mu, float)
            and isinstance(each.name, str)
            and isinstance(each.partition, str | None)
            for each in charges
        )
        if not readable or header[0][3] != _digest(header[0][4], charges, version):
            raise self._refusal("is corrupt: its charges do not match their checksum")
        identity, eps, delta, _, unit = header[0]
        if self._identity not in ("", identity):
            raise self._refusal("has been replaced by another ledger")
        if (eps, delta) != self._cap:
            raise self._refusal(f"has the cap (eps, delta) = {eps, delta}, not {self._cap}")
        if unit != self._unit:
            raise self._refusal(f"has unit={unit!r}, not {self._unit!r}")
        return charges

    def _refusal(self, cause: str) -> LedgerError:
        return LedgerError(f"The budget ledger at path {self._path} {cause}. Nothing was spent.")


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that commits at the end, so that a power cut cannot undo it."""
    address = f"{path.as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, timeout=_ONE_WAIT, uri=True)) as database, database:
        # A commit deletes the journal, and only EXTRA syncs that. macOS needs fullfsync too.
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("PRAGMA fullfsync = ON")
        yield database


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
