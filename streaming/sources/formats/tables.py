"""The columns of each tool's tables. Case, spaces and punctuation in a name do not matter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ....schemas.batches import POSTS
from . import repairs
from .repairs import Columns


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
    repairs=(repairs.date_and_time,),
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
        (repairs.whole_text,),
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
            repairs.whole_text,
            repairs.twarc_line_breaks,
            repairs.twarc_edits,
            repairs.drop_repost_prefix,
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
        (repairs.rtweet_ids, repairs.r_escapes),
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
        (repairs.source_tweet, repairs.drop_repost_prefix, repairs.r_escapes),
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
        (repairs.repost_from_prefix, repairs.drop_repost_prefix),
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
            repairs.platform_from_id,
            repairs.first_language,
            repairs.author_or_handle,
            repairs.drop_repost_prefix,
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
        (repairs.author_or_handle, repairs.expanded_links),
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
        repairs=(repairs.whole_text, repairs.date_and_time),
    ),
)
