"""Each tool's tables: their columns, and what must be undone in them.

Case, spaces and punctuation in a name do not matter. A repair changes the columns in place.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ....schemas.batches import POSTS
from ..cells import NO_TEXT, as_text, holds_any
from .base import REPOST_PREFIX

Columns = dict[str, pa.Array]

LONGER_TEXTS = ("full_text", "long_text", "original_text", "original_long_text")  # the last wins
MIDNIGHT = r"[ T]00:00(:00(\.0+)?)?$"  # how a spreadsheet or a data frame may write a bare date
TIMED = r":|^\d{9}"  # a time of day, or a count of seconds


def id_from_content(columns: Columns) -> None:
    """So that a row without an id is still known when it comes again."""
    parts = (as_text(columns[name]) for name in ("author", "created_at", "text"))
    rows = pc.binary_join_element_wise(*parts, "\0", null_handling="replace").cast(pa.binary())
    digests = (hashlib.blake2b(row, digest_size=10).hexdigest() for row in rows.to_pylist())
    columns["id"] = pa.array([f"row-{digest}" for digest in digests], pa.string())


def whole_text(columns: Columns) -> None:
    """X clips `text`, and fills a column of its own only in the rows that need it."""
    for name in LONGER_TEXTS:
        if name in columns:
            columns["text"] = pc.coalesce(columns[name], columns["text"])


def drop_repost_prefix(columns: Columns) -> None:
    """Where a field says that it is a repost, `RT @name:` is not among its words."""
    for name in ("repost_of", "repost_of_handle"):
        if name in columns:
            bare = pc.replace_substring_regex(columns["text"], REPOST_PREFIX.pattern, "")
            columns["text"] = pc.if_else(columns[name].is_valid(), bare, columns["text"])


def repost_from_prefix(columns: Columns) -> None:
    """TCAT has no other sign of a repost."""
    prefix = pc.extract_regex(columns["text"], REPOST_PREFIX.pattern)
    columns["repost_of_handle"] = pc.struct_field(prefix, "handle")


def twarc_line_breaks(columns: Columns) -> None:
    columns["text"] = pc.replace_substring(columns["text"], "\\n", "\n")


def twarc_edits(columns: Columns) -> None:
    if "history" not in columns or not holds_any(columns["history"], b","):
        return
    ids, revisions = columns["id"].to_pylist(), [0] * len(columns["id"])
    for row, history in enumerate(columns["history"].to_pylist()):
        if ids[row] in (versions := re.findall(r"\d+", history or "")):
            ids[row], revisions[row] = versions[0], versions.index(ids[row])
    columns |= {"id": pa.array(ids, pa.string()), "revision": pa.array(revisions, pa.int64())}


def rtweet_ids(columns: Columns) -> None:
    """`write_as_csv` puts an x before every id."""
    for name in {"id", "author", "repost_of", "reply_to"} & columns.keys():
        columns[name] = pc.replace_substring_regex(columns[name], r"^x(\d)", r"\1")


def r_escapes(columns: Columns) -> None:
    """R on Windows writes <U+00E9> for a character outside its code page."""
    if not pc.any(pc.match_substring(columns["text"], "<U+")).as_py():
        return
    escape = re.compile(r"<U\+((?!D[89A-F])[0-9A-F]{4}|000[1-9A-F][0-9A-F]{4})>")
    texts = columns["text"].to_pylist()
    columns["text"] = pa.array(
        [text and escape.sub(lambda code: chr(int(code[1], 16)), text) for text in texts],
        pa.string(),
    )


def source_tweet(columns: Columns) -> None:
    """academictwitteR has one set of columns for the post that is reposted or quoted."""
    reposted = pc.equal(columns["source_type"], "retweeted").fill_null(False)
    if "source_author" in columns:
        columns["repost_of"] = pc.if_else(reposted, columns["source_author"], NO_TEXT)
    if "source_text" in columns:
        original = pc.if_else(reposted, columns["source_text"], NO_TEXT)
        columns["text"] = pc.coalesce(original, columns["text"])


def platform_from_id(columns: Columns) -> None:
    """4CAT writes the same columns for every platform."""
    if "platform" not in columns:
        other = "x" if "repost_of_handle" in columns else NO_TEXT
        columns["platform"] = pc.if_else(pc.starts_with(columns["id"], "at://"), "bluesky", other)


def first_language(columns: Columns) -> None:
    if "lang" in columns:
        columns["lang"] = pc.replace_substring_regex(columns["lang"], ",.*", "")


def author_or_handle(columns: Columns) -> None:
    if "handle" in columns:
        columns["author"] = pc.coalesce(columns["author"], columns["handle"])


def date_and_time(columns: Columns) -> None:
    """A date without a time of day takes it from a `time` column."""
    if "clock" in columns:
        written = as_text(columns["created_at"])
        days = pc.replace_substring_regex(written, MIDNIGHT, "")
        clocks = pc.replace_substring_regex(columns["clock"], r"^(\d\d?)[.h](\d\d)$", r"\1:\2")
        apart = pc.and_not(
            pc.match_substring_regex(clocks, r"^\d\d?:"), pc.match_substring_regex(days, TIMED)
        )
        joined = pc.binary_join_element_wise(days, clocks, " ")
        columns["created_at"] = pc.if_else(apart.fill_null(False), joined, written)


def expanded_links(columns: Columns) -> None:
    columns["text"] = pc.replace_substring(columns["text"], ":=:", " ")


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    marks: str  # the columns by which it is recognised; `a|b` is either
    columns: Mapping[str, str]  # ours -> theirs, the first that is present
    constants: Mapping[str, str] = field(default_factory=dict)
    repairs: tuple[Callable[[Columns], None], ...] = ()


X = {"platform": "x"}

PLAIN = Layout(
    "plain",
    "id author created_at text",
    {name: name for name in POSTS.names} | {"clock": "time"},
    repairs=(date_and_time,),
)
NOTICES = Layout(
    "notices",
    "notice",
    {"kind": "notice", "id": "id", "author": "author", "target": "target", "platform": "platform"},
)
FOLLOWS = Layout(
    "follows",
    "follower followed",
    {"author": "follower", "target": "followed", "platform": "platform"},
    {"kind": "follow"},
)

LAYOUTS = (
    PLAIN,
    Layout(
        "x-v1-table",  # flattened, as by pandas' json_normalize or R's jsonlite
        "id_str user.id_str user.screen_name",
        {
            "id": "id_str",
            "author": "user.id_str",
            "handle": "user.screen_name",
            "created_at": "created_at",
            "text": "text full_text",
            "full_text": "full_text",
            "long_text": "extended_tweet.full_text",
            "original_text": "retweeted_status.full_text retweeted_status.text",
            "original_long_text": "retweeted_status.extended_tweet.full_text",
            "lang": "lang",
            "repost_of": "retweeted_status.user.id_str",
            "repost_of_handle": "retweeted_status.user.screen_name",
            "reply_to": "in_reply_to_user_id_str",
            "reply_to_handle": "in_reply_to_screen_name",
        },
        X,
        (whole_text,),
    ),
    Layout(
        "twarc-csv",
        "id author_id referenced_tweets.retweeted.id|author.username",
        {
            "id": "id",
            "author": "author_id",
            "handle": "author.username",
            "created_at": "created_at",
            "text": "text",
            "long_text": "note_tweet.text",
            "lang": "lang",
            "repost_of": "retweeted_user_id",
            "repost_of_handle": "retweeted_username",
            "reply_to": "in_reply_to_user_id",
            "reply_to_handle": "in_reply_to_username",
            "mentions": "entities.mentions",
            "history": "edit_history_tweet_ids",
        },
        X,
        (
            whole_text,
            twarc_line_breaks,
            twarc_edits,
            drop_repost_prefix,
        ),
    ),
    Layout(
        "rtweet",
        "status_id user_id screen_name",
        {
            "id": "status_id",
            "author": "user_id",
            "handle": "screen_name",
            "created_at": "created_at",
            "text": "text",
            "lang": "lang",
            "repost_of": "retweet_user_id",
            "repost_of_handle": "retweet_screen_name",
            "reply_to": "reply_to_user_id",
            "reply_to_handle": "reply_to_screen_name",
            "mentions": "mentions_screen_name",
        },
        X,
        (rtweet_ids, r_escapes),
    ),
    Layout(
        "academictwitter",
        "tweet_id sourcetweet_type",
        {
            "id": "tweet_id",
            "author": "author_id",
            "handle": "user_username",
            "created_at": "created_at",
            "text": "text",
            "lang": "lang",
            "reply_to": "in_reply_to_user_id",
            "source_type": "sourcetweet_type",
            "source_author": "sourcetweet_author_id",
            "source_text": "sourcetweet_text",
        },
        X,
        (source_tweet, drop_repost_prefix, r_escapes),
    ),
    Layout(
        "tcat",
        "id from_user_name",
        {
            "id": "id",
            "author": "from_user_id",
            "handle": "from_user_name",
            "created_at": "time created_at",
            "text": "text",
            "lang": "lang",
            "reply_to_handle": "to_user_name",
            "mentions": "mentions",
        },
        X,
        (repost_from_prefix, drop_repost_prefix),
    ),
    Layout(
        "4cat",
        "id thread_id body",
        {
            "id": "id",
            "author": "author_id",
            "handle": "author",
            "created_at": "unix_timestamp timestamp",
            "text": "body",
            "lang": "language_guess languages",
            "repost_of_handle": "retweeted_user",
            "reply_to_handle": "replied_author",
            "mentions": "mentions",
        },
        repairs=(
            platform_from_id,
            first_language,
            author_or_handle,
            drop_repost_prefix,
        ),
    ),
    Layout(
        "crowdtangle",
        "url post_created",
        {
            "id": "url",
            "author": "facebook_id user_name account",
            "handle": "user_name",
            "created_at": "post_created",
            "text": "message description",
        },
        {"platform": "meta"},
        (author_or_handle, expanded_links),
    ),
    Layout(
        "meta",
        "id post_owner.id creation_time",
        {
            "id": "id",
            "author": "post_owner.id",
            "handle": "post_owner.username",
            "created_at": "creation_time",
            "text": "text",
            "lang": "lang",
        },
        {"platform": "meta"},
    ),
    Layout(
        "table",
        "",
        {
            **PLAIN.columns,
            "id": "id_str tweet_id status_id post_id id uri",
            "author": "author_id user_id_str user_id account_id author user account",
            "handle": "handle screen_name user_screen_name username author_username author user",
            "created_at": "created_at timestamp datetime created_utc created posted_at date time",
            "text": "text full_text body content message tweet",
            "full_text": "full_text",
            "long_text": "extended_tweet.full_text note_tweet.text",
            "lang": "lang language",
        },
        repairs=(whole_text, date_and_time),
    ),
)
