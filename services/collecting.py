"""Collecting what a model is fitted from: politicians' posts, accounts and followers."""

import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from ..schemas.batches import PostBatch
from ..schemas.errors import InputError, SettingsError
from ..schemas.files import owner_only, replacing
from ..schemas.settings import Settings
from ..schemas.settings.input import InputSettings
from ..streaming.export import write_table
from ..streaming.results.periods import Bounds
from ..streaming.sources import parse_records, to_records
from ..streaming.sources.feeds.bluesky_api import BlueskyApi, RefusedError, StoppedError, actor_in
from .destinations import check_destination
from .fit_inputs import read_politicians

Item = TypeVar("Item")

WORKERS = 4
TICK_SECONDS = 0.2
MOST_FOLLOWERS = 5_000
NOT_AN_ACCOUNT = "not a Bluesky handle, such as name.bsky.social"


class Account(NamedTuple):
    """A row that `fit` takes in `--politicians` and in `--accounts`."""

    author: str
    party: str | None
    name: str | None
    handle: str  # the DID, once it has been looked up


class Progress(NamedTuple):
    step: str  # accounts, posts or followers
    done: int  # of `total` accounts
    total: int
    found: int  # posts or followers
    pause_seconds: float  # left of a wait for the rate limit


@dataclass
class Collected:
    accounts_file: Path
    accounts: int = 0
    posts: int = 0
    follows: int = 0
    missing: dict[str, str] = field(default_factory=dict)  # account -> why it was not collected
    silent: list[str] = field(default_factory=list)  # politicians with no post in the period
    left_out: Counter[str] = field(default_factory=Counter)  # posts and followers, by reason
    cut_short: bool = False  # it was stopped, and has written only its journal


def collect_bluesky(
    politicians: Any,
    since: date | str,
    out: Path | str,
    *,
    until: date | str | None = None,
    lists: Mapping[str, str | None] | None = None,
    follows: Path | str | None = None,
    max_followers: int = MOST_FOLLOWERS,
    settings: Settings | None = None,
    stop: threading.Event | None = None,
    on_progress: Callable[[Progress], object] = lambda progress: None,
) -> Collected:
    """Write politicians' own posts to `out`, and their accounts to a table beside it.

    If it is stopped or fails, the same call resumes.

    Args:
        politicians: `author, party`, with each account in `author` or `handle`; or `None`.
        lists: The address of each Bluesky list or starter pack, and its members' party.
        follows: Where to write `follower, followed`, for each account's latest `max_followers`.
    """
    settings, out, period = settings or Settings(), Path(out), Bounds.of(since, until)
    result = Collected(out.with_suffix(".accounts.csv"))
    _check(politicians, lists, out, result.accounts_file, follows, max_followers)
    listed = _listed(politicians, settings, result) if politicians is not None else []
    stop = stop or threading.Event()
    with BlueskyApi(settings.input.bluesky_api, stop) as api, _journal(out) as journal:
        collector = _Collector(api, journal, result, on_progress)
        try:
            accounts = collector.accounts(listed, lists or {})
            posts = collector.posts(accounts, period)
            followers = collector.followers(accounts, max_followers) if follows else {}
        except StoppedError:
            result.cut_short = True
            return result
        if not any(posts.values()):
            journal.discard()
            raise InputError(f"None of the {len(accounts):,} accounts has a post since {since}.")
        _write(result, accounts, posts, out)
        if follows:
            _write_follows(result, accounts, followers, Path(follows))
        journal.discard()
    return result


def _check(
    politicians: Any, lists: Any, out: Path, accounts: Path, follows: Any, max_followers: int
) -> None:
    if politicians is None and not lists:
        raise SettingsError("There is nobody to collect. Give --politicians or --list.")
    if out.suffix.lower() not in (".jsonl", ".ndjson"):
        raise SettingsError(f"The posts are JSON Lines. End {out} in .jsonl.")
    if follows and Path(follows).suffix.lower() not in (".csv", ".jsonl", ".parquet"):
        raise SettingsError(f"End {follows} in .csv, .jsonl or .parquet.")
    if max_followers < 1:
        raise SettingsError("--max-followers must be at least 1.")
    check_destination(out, politicians)
    check_destination(accounts, politicians)
    check_destination(follows, politicians, out, accounts)


def _listed(politicians: Any, settings: Settings, result: Collected) -> list[Account]:
    accounts = []
    for row in read_politicians(politicians, settings).to_pylist():
        written, own = row["handle"] or row["author"], actor_in(row["author"])
        if actor := actor_in(written) or own:
            accounts.append(Account(own or row["author"], row["party"], row["name"], actor))
        else:
            result.missing[written] = NOT_AN_ACCOUNT
    return accounts


class Entry(msgspec.Struct):
    """One page of one account's posts or followers."""

    task: str
    rows: list[str]
    cursor: str | None  # of the next page, if there is one
    left_out: dict[str, int] = {}


class _Journal:
    """Every page so far. Outputs appear only when they are whole, so none is fitted by mistake."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self._path, self._file, self._lock = path, file, threading.Lock()
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        file.seek(0)
        sound = 0
        for line in file:
            try:
                entry = msgspec.json.decode(line[:-1], type=Entry)
            except ValueError:  # cut off by a crash
                break
            self.entries[entry.task].append(entry)
            sound += len(line)
        file.truncate(sound)

    def add(self, entry: Entry) -> None:
        with self._lock:
            self._file.write(msgspec.json.encode(entry) + b"\n")
            self._file.flush()
            self.entries[entry.task].append(entry)

    def discard(self) -> None:
        self._path.unlink()


@contextmanager
def _journal(out: Path) -> Iterator[_Journal]:
    path = out.with_name(out.name + ".partial")
    try:
        with open(path, "a+b", opener=owner_only) as file:
            try:
                yield _Journal(path, file)
            finally:
                if not os.fstat(file.fileno()).st_size:
                    path.unlink(missing_ok=True)
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}. Check --out.") from None


Pager = Callable[[str, str, str | None, int], Entry]  # task, DID, cursor, rows so far


@dataclass
class _Collector:
    api: BlueskyApi
    journal: _Journal
    result: Collected
    on_progress: Callable[[Progress], object]

    def accounts(self, listed: list[Account], lists: Mapping[str, str | None]) -> list[Account]:
        """Each account once, by its DID. The table has the last word over the lists."""
        accounts: dict[str, Account] = {}
        for account in filter(None, self._each("accounts", listed, self._looked_up)):
            if (first := accounts.setdefault(account.handle, account)).author != account.author:
                self.result.missing[account.author] = f"the same account as {first.author}"
        own = set(accounts)
        for address, party in lists.items():
            for account in self._members(address, party):
                first = accounts.setdefault(account.handle, account)
                if first.party != party and account.handle not in own:
                    accounts[account.handle] = first._replace(party=None)
                    self.result.left_out["the parties of those in several lists"] += 1
        if not accounts:
            name, why = next(iter(self.result.missing.items()), ("the list", "it is empty"))
            raise InputError(f"No account was found ({name}: {why}).")
        return [*accounts.values()]

    def _looked_up(self, account: Account) -> Account | None:
        try:
            person = self.api.profile(account.handle)
        except RefusedError as error:
            self.result.missing[account.handle] = str(error)
            return None
        return account._replace(name=account.name or person.displayName, handle=person.did)

    def _members(self, address: str, party: str | None) -> Iterator[Account]:
        try:
            for person in self.api.members(address):
                yield Account(person.address or person.did, party, person.displayName, person.did)
        except RefusedError as error:
            raise InputError(f"Cannot read the list {address}: {error}.") from None

    def posts(self, accounts: list[Account], period: Bounds) -> dict[str, list[str]]:
        def page(task: str, did: str, cursor: str | None, _rows: int) -> Entry:
            answer = self.api.feed(did, cursor)
            batch = parse_records([*map(bytes, answer.feed)], _PAGES, str)
            times = batch.posts["created_at"]
            over = len(times) and times[-1].as_py() < period.since
            within = batch.posts.filter(_during(period))
            # The live feed has no words for a repost, so the lexicon should learn none from one.
            own = within.filter((pc.field("author") == did) & pc.field("repost_of").is_null())
            left_out = {
                "reposts": len(within) - len(own),
                "unreadable posts": len(batch.receipt.rejects),
            }
            rows = [record.decode() for record in to_records(PostBatch(own))]
            return Entry(task, rows, None if over else answer.cursor, left_out)

        return self._paged("posts", f"{period.since} {period.until}", accounts, page)

    def followers(self, accounts: list[Account], most: int) -> dict[str, list[str]]:
        def page(task: str, did: str, cursor: str | None, rows: int) -> Entry:
            answer = self.api.followers(did, cursor)
            shown = [person.did for person in answer.followers if not person.hides]
            left_out = {
                "followers who hide from logged-out visitors": len(answer.followers) - len(shown)
            }
            more = rows + len(shown) < most
            return Entry(task, shown[: most - rows], answer.cursor if more else None, left_out)

        return self._paged("followers", str(most), accounts, page)

    def _paged(
        self, step: str, limits: str, accounts: list[Account], page: Pager
    ) -> dict[str, list[str]]:
        """Per DID, the rows of all its pages, of which the journal may have the first."""
        tasks = {account: f"{step} {account.handle} {limits}" for account in accounts}
        pages = {account: self.journal.entries[task] for account, task in tasks.items()}

        def complete(account: Account) -> None:
            entries = pages[account]
            cursors = [None, *(entry.cursor or None for entry in entries)]
            while len(set(cursors)) == len(cursors):  # until there is none, or one comes again
                rows = sum(len(entry.rows) for entry in entries)
                try:
                    self.journal.add(page(tasks[account], account.handle, cursors[-1], rows))
                except RefusedError as error:
                    self.result.missing[account.author] = str(error)
                    return
                cursors.append(entries[-1].cursor or None)

        def count() -> int:
            return sum(len(entry.rows) for entries in pages.values() for entry in entries)

        self._each(step, accounts, complete, count)
        for entries in pages.values():
            self.result.left_out += sum((Counter(entry.left_out) for entry in entries), Counter())
        return {
            account.handle: [*dict.fromkeys(row for entry in entries for row in entry.rows)]
            for account, entries in pages.items()
        }

    def _each(
        self,
        step: str,
        accounts: Sequence[Account],
        work: Callable[[Account], Item],
        count: Callable[[], int] = int,
    ) -> list[Item]:
        with futures.ThreadPoolExecutor(WORKERS) as pool:
            jobs = [pool.submit(work, account) for account in accounts]
            waiting = set(jobs)
            try:
                while waiting:
                    done, waiting = futures.wait(waiting, TICK_SECONDS, futures.FIRST_EXCEPTION)
                    for job in done:
                        job.result()
                    pause = max(self.api.paused_until - time.monotonic(), 0)
                    total = len(jobs)
                    self.on_progress(Progress(step, total - len(waiting), total, count(), pause))
            except BaseException:
                self.api.abandon()
                raise
        return [job.result() for job in jobs]


_PAGES = InputSettings(format="bluesky")


def _during(period: Bounds) -> pc.Expression:
    since = pc.field("created_at") >= period.since
    return since & (pc.field("created_at") < period.until) if period.until else since


def _write(
    result: Collected, accounts: list[Account], posts: dict[str, list[str]], out: Path
) -> None:
    write_table(pa.Table.from_pylist([row._asdict() for row in accounts]), result.accounts_file)
    with replacing(out) as file:
        file.writelines(f"{row}\n".encode() for rows in posts.values() for row in rows)
    heard = {account.author for account in accounts if posts[account.handle]}
    result.silent = sorted({account.author for account in accounts} - heard - {*result.missing})
    result.accounts, result.posts = len(accounts), sum(map(len, posts.values()))


def _write_follows(
    result: Collected, accounts: Iterable[Account], followers: dict[str, list[str]], path: Path
) -> None:
    pairs = [(did, account.author) for account in accounts for did in followers[account.handle]]
    columns = {
        "follower": pa.array([follower for follower, _ in pairs], pa.string()),
        "followed": pa.array([followed for _, followed in pairs], pa.string()),
    }
    result.follows = write_table(pa.table(columns), path, private=True)
