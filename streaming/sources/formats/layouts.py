"""Which columns of a table hold what, and what must be undone in them.

General rules read most tables. A tool's layout says only where it departs from them. Case, spaces
and punctuation in a name do not matter, and a repair changes the columns in place.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ....schemas.batches import POSTS
from ..cells import NO_TEXT, as_text, holds_any
from .base import REPOST_PREFIX, mark_clipped

Columns = dict[str, pa.Array]

# What takes the place of the text, in the rows that have it. The last wins.
LONGER_TEXTS = ("full_text", "long_text", "original_text", "original_long_text")
MIDNIGHT = r"[ T]00:00(:00(\.0+)?)?$"  # how a spreadsheet or a data frame may write a bare date
TIMED = r":|^\d{9}"  # a time of day, or a count of seconds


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


def whole_text(columns: Columns) -> None:
    """X clips `text`, and fills a column of its own only in the rows that need it."""
    for name in filter(columns.__contains__, LONGER_TEXTS):
        columns["text"] = pc.coalesce(columns[name], columns["text"])
    mark_clipped(columns)


def reposts(columns: Columns) -> None:
    """`RT @name:` may be a repost's only sign, and is not among its words."""
    begun = pc.starts_with(columns["text"], "RT @").fill_null(False)
    if len(texts := columns["text"].filter(begun)):
        named = pc.struct_field(pc.extract_regex(texts, REPOST_PREFIX.pattern), 0)
        known = columns.get("repost_of_handle", pa.nulls(len(begun), pa.string()))
        columns["repost_of_handle"] = pc.coalesce(known, pc.replace_with_mask(known, begun, named))
        bare = pc.replace_substring_regex(texts, REPOST_PREFIX.pattern, "")
        columns["text"] = pc.replace_with_mask(columns["text"], begun, bare)


def twarc(columns: Columns) -> None:
    """It escapes line breaks, and lists the ids of a post's versions."""
    columns["text"] = pc.replace_substring(columns["text"], "\\n", "\n")
    if "history" in columns and holds_any(columns["history"], b","):
        ids, revisions = columns["id"].to_pylist(), [0] * len(columns["id"])
        for row, history in enumerate(columns["history"].to_pylist()):
            if ids[row] in (versions := re.findall(r"\d+", history or "")):
                ids[row], revisions[row] = versions[0], versions.index(ids[row])
        columns |= {"id": pa.array(ids, pa.string()), "revision": pa.array(revisions, pa.int64())}


def rtweet_ids(columns: Columns) -> None:
    """`write_as_csv` puts an x before every id."""
    for name in {"id", "author", "repost_of", "reply_to"} & columns.keys():
        columns[name] = pc.replace_substring_regex(columns[name], r"^x(\d)", r"\1")


def source_tweet(columns: Columns) -> None:
    """academictwitteR has one set of columns for the post that is reposted or quoted."""
    reposted = pc.equal(columns["source_type"], "retweeted").fill_null(False)
    for name in {"repost_of", "original_text"} & columns.keys():
        columns[name] = pc.if_else(reposted, columns[name], NO_TEXT)


def platform_from_id(columns: Columns) -> None:
    """4CAT writes the same columns for every platform."""
    if "platform" not in columns:
        other = "x" if "repost_of_handle" in columns else NO_TEXT
        columns["platform"] = pc.if_else(pc.starts_with(columns["id"], "at://"), "bluesky", other)


def expanded_links(columns: Columns) -> None:
    columns["text"] = pc.replace_substring(columns["text"], ":=:", " ")


def _each(firsts: str, seconds: str) -> str:
    return " ".join(f"{one}_{other}" for one in firsts.split() for other in seconds.split())


PEOPLE = "author user account from_user from sender commenter creator author_meta post_owner owner"
ANSWERED = "in_reply_to in_reply_to_user reply_to reply_to_user"
REPOSTED = "retweeted_status.user retweeted_tweet.user retweeted_user retweet_user"
HANDLES = "screen_name username handle unique_id"
UNIX = _each("created_at created date time timestamp", "unixtime unix epoch")
UNIX += " unix_timestamp unix_time created_utc time_parsed"

# Ours -> theirs, the first that is present. Display names, such as `user.name`, are no accounts.
GENERAL = {name: name for name in POSTS.names} | {
    # Beside the id of a comment, that of a post is its parent's.
    "id": "comment_id id_str tweet_id status_id message_id id post_id uri cid aweme_id",
    "author": _each(PEOPLE, "id_str id did uid channel_id channel_id.value"),
    "handle": f"handle screen_name {_each(PEOPLE, HANDLES)} username unique_id author_meta.name "
    "author user account",
    "created_at": f"{UNIX} created_at_utc timestamp_utc datetime_utc created_at "
    "timestamp datetime created posted_at published_at created_time creation_time create_time "
    "date time",
    "clock": "time",
    "unix": "timestamp time ts",
    "text": "text full_text comment_text text_original text_display body raw_content content "
    "message tweet comment selftext caption post_text video_description desc",
    "full_text": "full_text",
    "long_text": "extended_tweet.full_text note_tweet.text",
    "original_text": "retweeted_status.full_text retweeted_status.text "
    "retweeted_tweet.raw_content retweeted_tweet.content",
    "original_long_text": "retweeted_status.extended_tweet.full_text",
    "lang": "lang language language_guess languages langs",
    "repost_of": f"repost_of {_each(REPOSTED, 'id_str id')}",
    "repost_of_handle": f"repost_of_handle {_each(REPOSTED, HANDLES)} retweeted_username "
    "retweet_screen_name retweeted_user",
    "reply_to": f"{_each(ANSWERED, 'user_id_str user_id uid')} reply_to",
    "reply_to_handle": f"{_each(ANSWERED, HANDLES + ' sn')} to_user_name replied_author",
    "mentions": "mentions_screen_name mentions mentioned_users user_mentions entities.mentions "
    "entities.user_mentions",
}


@dataclass(frozen=True, eq=False)
class Layout:
    name: str
    marks: str  # the columns by which it is recognised; `a|b` is either
    columns: Mapping[str, str]
    constants: Mapping[str, str] = field(default_factory=dict)
    repairs: tuple[Callable[[Columns], None], ...] = ()


def _tool(
    name: str, marks: str, platform: str, *repairs: Callable[[Columns], None], **columns: str
) -> Layout:
    general = (whole_text, reposts, date_and_time)
    constants = {"platform": platform} if platform else {}
    return Layout(name, marks, GENERAL | columns, constants, (*repairs, *general))


PLAIN = Layout(
    "plain",
    "id author created_at text",
    {name: name for name in POSTS.names} | {"clock": "time", "unix": f"{UNIX} timestamp ts time"},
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
TABLE = _tool("table", "", "")
LAYOUTS = (
    PLAIN,
    _tool("x-v1-table", "id_str user.id_str user.screen_name", "x"),
    _tool(
        "twarc-csv",
        "id author_id referenced_tweets.retweeted.id|author.username created_at",
        "x",
        twarc,
        history="edit_history_tweet_ids",
    ),
    _tool("rtweet", "status_id user_id screen_name", "x", rtweet_ids),
    _tool(
        "academictwitter",
        "tweet_id sourcetweet_type",
        "x",
        source_tweet,
        source_type="sourcetweet_type",
        repost_of="sourcetweet_author_id",
        original_text="sourcetweet_text",
    ),
    _tool("tcat", "id from_user_name", "x", created_at="time created_at", handle="from_user_name"),
    _tool("4cat", "id thread_id body", "", platform_from_id, handle="author", text="body"),
    _tool(
        "crowdtangle",
        "url post_created",
        "meta",
        expanded_links,
        id="url",
        author="facebook_id",
        created_at="post_created",
        text="message description",
    ),
    _tool("meta", "id post_owner.id creation_time", "meta"),
    TABLE,
)
