"""Reading and checking what a model is fitted from."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..models.accounts import account_keys, folded
from ..models.ideology.counting import Corpus
from ..models.ideology.order import Order, party_positions
from ..models.ideology.roster import Roster
from ..models.text import Analyzer
from ..models.text.languages import SNOWBALL, likeliest_language
from ..models.text.tokens import Tokens
from ..models.topics import starter_seeds
from ..schemas.arrays import Indices, numbers
from ..schemas.errors import FitError, InputError
from ..schemas.settings import Settings
from ..schemas.times import EPOCH
from ..streaming.sources import read_posts, read_table

log = logging.getLogger(__name__)

ACCOUNTS = ("author", "handle")
PROFILE = re.compile(
    r"(?:https?://)?(?:www\.)?([\w-]+\.[\w.-]+)/(?:#!/|profile/|user/|u/|channel/)?(@?)"
    r"([\w.:@-]+)/?(?:\?(?!id=).*)?$"
)
CENTRAL = re.compile(r"(?:\w+\.)?(?:x|twitter|tiktok|youtube|threads|instagram|truthsocial)\.")
NOTABLY_FOREIGN = 0.05
STRAY_DATES = 1000  # one post in so many may be dated far too late


def given(posts: Any) -> bool:
    """The command line says "no posts" with an empty list."""
    return bool(posts) if isinstance(posts, list | tuple) else posts is not None


def read_texts(posts: Any, settings: Settings) -> pa.Table:
    """Posts whose times play no part, so that a table of them need not have any."""
    assumed = {"created_at": EPOCH.isoformat()} | settings.input.assume
    reading = settings.updated(input={"assume": assumed}).input
    try:
        return read_posts(posts, reading)
    except InputError:
        # One --columns serves the lists too, and its `author` may be meant for them alone.
        own = {ours: theirs for ours, theirs in reading.columns.items() if ours not in ACCOUNTS}
        if own != reading.columns:
            with suppress(InputError):
                return read_posts(posts, reading.model_copy(update={"columns": own}))
        raise


def by_id_or_handle(
    find: Callable[[pa.ChunkedArray], Indices], ids: pa.ChunkedArray, handles: pa.ChunkedArray
) -> Indices:
    found = find(ids)
    return np.where(found >= 0, found, find(handles))


def read_follows(follows: Any, roster: Roster, settings: Settings) -> tuple[pa.Array, Indices]:
    """Each follower of a politician, and that politician."""
    table = read_table(follows, ("follower", "followed"), settings=settings.input).drop_null()
    followed = roster.find(table["followed"])
    if not (followed >= 0).any():
        raise FitError(
            "No one in the follows table follows a listed politician. Its `followed` column must "
            "hold the ids or handles of --politicians."
        )
    kept = (followed >= 0) & (roster.find(table["follower"]) != followed)  # not oneself
    return roster.canonical(table["follower"]).filter(kept), followed[kept]


def read_politicians(politicians: Any, settings: Settings) -> pa.Table:
    """`author, party, name, handle`, and the profile's `address` if that is how they are listed."""
    listed = read_table(politicians, ("author", "party"), ("name", "handle"), settings.input)
    authors, handles = (_filled(listed[name]) for name in ("author", "handle"))
    written = pc.coalesce(authors, handles)
    if written.null_count == len(listed):
        raise InputError("The politicians table names no account. Give its rows an `author`.")
    if written.null_count:
        log.warning("%d politicians have no account, and were left out.", written.null_count)
    accounts = {"author": _accounts(written), "handle": _accounts(handles)}
    columns = {name: listed[name] for name in listed.column_names} | accounts
    return pa.table(columns | {"address": written}).filter(written.is_valid())


def _filled(accounts: pa.ChunkedArray) -> pa.ChunkedArray:
    """People write a dash or a word where there is no account."""
    blank = pc.match_substring_regex(accounts, r"(?i)^(?:[^\pL\pN_]*|none|n/?a|no account)$")
    return pc.if_else(blank, None, accounts)


def _accounts(written: pa.ChunkedArray) -> pa.Array:
    """
    >>> addresses = ["https://x.com/Ann?lang=en", "bsky.app/profile/ann.org", "https://a.social/@bo"]
    >>> _accounts(pa.chunked_array([addresses])).to_pylist()
    ['Ann', 'ann.org', 'bo@a.social']
    """
    accounts = written.to_pylist()
    for row, account in enumerate(accounts):
        if profile := PROFILE.match(account or ""):
            host, at, name = profile.groups()
            federated = at and "@" not in name and not CENTRAL.match(host)
            accounts[row] = f"{name}@{host}" if federated else name
    return pa.array(accounts, pa.string())


def _further_accounts(accounts: Any, listed: pa.Table, settings: Settings) -> pa.Table:
    table = read_table(accounts, ("handle", "author"), settings=settings.input).drop_null()
    table = pa.table({name: _accounts(table[name]) for name in ("handle", "author")})
    known = np.isin(account_keys(table["author"]), account_keys(listed["author"]))
    if unlisted := table["author"].filter(~known).unique().to_pylist():
        log.warning(
            "--accounts has authors who are not listed in --politicians, so their accounts were "
            "left out: %s%s.",
            ", ".join(unlisted[:5]),
            f" and {len(unlisted) - 5:,} more" * (len(unlisted) > 5),
        )
    return table


def read_roster(
    politicians: Any, accounts: Any, order: Order | None, settings: Settings
) -> tuple[Roster, list[str]]:
    """The roster without positions, and the names of its people and parties."""
    listed = read_politicians(politicians, settings)
    spellings = [listed.select([name, "author"]) for name in ("handle", "address")]
    further = pa.concat_tables(table.rename_columns(["handle", "author"]) for table in spellings)
    if accounts is not None:
        further = pa.concat_tables([further, _further_accounts(accounts, listed, settings)])
    roster = Roster.listing(
        zip(listed["author"].to_pylist(), listed["party"].to_pylist(), strict=True),
        zip(*further.drop_null().to_pydict().values(), strict=True),
    )
    parties = sorted({party for party in roster.party if party})
    names = pc.coalesce(listed["name"], listed["handle"], listed["author"]).unique().to_pylist()
    _, first = np.unique(roster.find(listed["author"]), return_index=True)
    called, handles = (listed[name].take(first).to_pylist() for name in ("name", "handle"))
    roster = replace(
        roster,
        order={} if order is None else party_positions(order, parties),
        names=called if any(called) else None,
        handles=handles if any(handles) else None,
    )
    return roster, names + parties


def read_seeds(seeds: Any, language: str, settings: Settings) -> tuple[list[str], list[str]]:
    if seeds is None:
        return starter_seeds(language) or ([], [])
    if isinstance(seeds, str | Path) and str(seeds).lower() == "none":
        return [], []
    table = read_table(seeds, ("text", "topic"), settings=settings.input)
    complete = table.drop_null()
    if not len(complete):
        raise InputError("No seed has both a `text` and a `topic`. Fill them, or use --seeds none.")
    if len(complete) < len(table):
        log.warning(
            "%d seeds lack a text or a topic, and were left out.", len(table) - len(complete)
        )
    return complete["text"].to_pylist(), complete["topic"].to_pylist()


def read_corpus(
    posts: Any, roster: Roster, analyzer: Analyzer, settings: Settings
) -> tuple[Corpus, Roster]:
    """The politicians' posts, and the roster with the DIDs that these show."""
    table = read_texts(posts, settings)
    authors = by_id_or_handle(roster.find, table["author"], table["handle"])
    listed = authors >= 0
    if not listed.any():
        raise FitError(
            f"None of the {len(table):,} posts is by a listed politician. The `author` column of "
            f"--politicians (such as {roster.authors[0]!r}) must hold the posts' ids or handles."
        )
    if not listed.all():
        log.warning("%d posts are not by listed politicians, and were left out.", (~listed).sum())
    tokens = analyzer.analyze(table["text"].filter(listed), table["lang"].filter(listed))
    _check_language(tokens, analyzer.settings.language)
    times = np.sort(numbers(table["created_at"])[listed])
    latest = times[-1 - len(times) // STRAY_DATES]
    corpus = Corpus(tokens, authors[listed], len(roster), int(latest))
    return corpus, _with_dids(roster, table["author"], authors)


def _with_dids(roster: Roster, ids: pa.ChunkedArray, owners: Indices) -> Roster:
    """Bluesky's feed has no handles. Other ids are not taken: another platform may use them too."""
    new = (owners >= 0) & numbers(pc.starts_with(ids, "did:")) & (roster.find(ids) < 0)
    dids = dict(zip(ids.filter(new).to_pylist(), owners[new], strict=True))
    owners = np.array([*roster.owners, *dids.values()], np.int32)
    return replace(roster, accounts=[*roster.accounts, *map(folded, dids)], owners=owners)


def _check_language(tokens: Tokens, language: str) -> None:
    foreign = tokens.foreign
    if foreign.mean() < NOTABLY_FOREIGN:
        return
    code = likeliest_language(tokens.filter(foreign))
    name = SNOWBALL[code].title()
    found = f"{foreign.mean():.0%} of the posts are not in {language!r}, and look {name}."
    if foreign.mean() > 0.5:
        raise FitError(f"{found} Give --language {code}, or --language {language},{code} for both.")
    log.warning("%s They were left out: --language %s,%s would use them.", found, language, code)
