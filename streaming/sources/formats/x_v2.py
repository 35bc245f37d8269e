"""X API v2: pages, stream lines, flattened lines and compliance events.

X's schema now says `post` where its records have said `tweet`, so both are read.
"""

from functools import partial

from .base import Fields, Format, Found, Id, Row, first_version, quoting, skipped, without_prefix


class User(Fields):
    id: Id = None
    username: str | None = None


class Entities(Fields):
    mentions: list[User] | None = None


class Note(Fields):
    text: str | None = None
    entities: Entities | None = None


class Tweet(Fields):
    """Also a reference to one, which in flattened lines is expanded in place."""

    id: Id = None
    type: str | None = None
    author_id: Id = None
    author: User | None = None
    username: str | None = None
    created_at: Id = None
    text: str | None = None
    note_tweet: Note | None = None
    note_post: Note | None = None
    lang: str | None = None
    entities: Entities | None = None
    referenced_tweets: "list[Tweet] | None" = None
    referenced_posts: "list[Tweet] | None" = None
    edit_history_tweet_ids: list[Id] | None = None
    edit_history_post_ids: list[Id] | None = None
    in_reply_to_user_id: Id = None
    in_reply_to_user: User | None = None


class FlatLine(Tweet, kw_only=True):
    id: Id
    author_id: Id
    created_at: Id
    text: str | None
    handle: None = None
    screen_name: None = None
    platform: None = None


class Compliance(Fields):
    tweet: Tweet | None = None
    post: Tweet | None = None
    user: User | None = None


class Datum(Tweet):
    """A tweet, or one of the compliance events."""

    delete: Compliance | None = None
    user_delete: Compliance | None = None
    user_protect: Compliance | None = None
    user_suspend: Compliance | None = None
    withheld: Fields | None = None
    drop: Fields | None = None
    undrop: Fields | None = None
    tweet_edit: Fields | None = None
    post_edit: Fields | None = None
    scrub_geo: Fields | None = None
    user_withheld: Fields | None = None
    user_undelete: Fields | None = None
    user_unprotect: Fields | None = None
    user_unsuspend: Fields | None = None
    user_profile_modification: Fields | None = None


class Includes(Fields):
    users: list[User] | None = None
    tweets: list[Tweet] | None = None
    posts: list[Tweet] | None = None


class Response(Fields):
    data: list[Tweet] | Datum
    includes: Includes | None = None
    source_platform: None = None  # Zeeschuimer's envelope also has `data`


class BatchLine(Fields):
    id: Id
    action: str
    reason: str


NOT_OF_X = "handle screen_name platform"
Handles = dict[Id, str | None]
EVENTS = Datum.__struct_fields__[len(Tweet.__struct_fields__) :]


def _handle(tweet: Tweet, handles: Handles) -> str | None:
    return (
        (tweet.author and tweet.author.username) or tweet.username or handles.get(tweet.author_id)
    )


def _text(tweet: Tweet) -> str | None:
    note = tweet.note_tweet or tweet.note_post
    return (note and note.text) or tweet.text


def _referenced(tweet: Tweet, kind: str, context: dict[Id, Tweet]) -> Tweet | None:
    for reference in tweet.referenced_tweets or tweet.referenced_posts or ():
        if reference.type == kind:
            return context.get(reference.id, reference)
    return None


def _read(tweet: Tweet, handles: Handles, context: dict[Id, Tweet], found: Found) -> None:
    original = _referenced(tweet, "retweeted", context)
    words = original if original and original.text is not None else tweet
    text = _text(words)
    reposted = _handle(original, handles) if original else None
    if original and not (reposted and words is original):
        clipped, named = without_prefix(tweet.text)
        text, reposted = text if words is original else clipped, reposted or named
    if quoted := _referenced(words, "quoted", context):
        text = quoting(text, _handle(quoted, handles), _text(quoted))
    note = words.note_tweet or words.note_post
    entities = (note and note.entities) or words.entities
    mentions = (entities and entities.mentions) or ()
    history = tweet.edit_history_tweet_ids or tweet.edit_history_post_ids
    id, revision = first_version(tweet.id, None if original else history)
    answered = tweet.in_reply_to_user
    row = Row(
        record=found.record,
        id=id,
        author=tweet.author_id,
        handle=_handle(tweet, handles),
        created_at=tweet.created_at,
        text=text,
        platform="x",
        lang=tweet.lang,
        revision=revision,
        repost_of=original.author_id if original else None,
        repost_of_handle=reposted,
        reply_to=tweet.in_reply_to_user_id,
        reply_to_handle=answered.username if answered else handles.get(tweet.in_reply_to_user_id),
        mentions=[str(name) for user in mentions for name in (user.id, user.username) if name]
        or None,
    )
    found.posts.append(row)


def read_flat(tweet: Tweet, found: Found) -> None:
    handles, context = found.included or ({}, {})
    _read(tweet, handles, context, found)


def by_id(includes: Includes) -> tuple[Handles, dict[Id, Tweet]]:
    handles: Handles = {user.id: user.username for user in includes.users or () if user.id}
    return handles, {tweet.id: tweet for tweet in includes.tweets or includes.posts or ()}


def read_response(response: Response, found: Found) -> None:
    """Posts in `includes` are context for those in `data`, not arrivals."""
    data, includes = response.data, response.includes or Includes()
    if isinstance(data, Datum) and data.id is None and any(getattr(data, key) for key in EVENTS):
        _read_compliance(data, found)
        return
    handles, context = by_id(includes)
    for tweet in data if isinstance(data, list) else [data]:
        _read(tweet, handles, context, found)
    if not data:
        found.skip("a page without posts")


def _read_compliance(event: Datum, found: Found) -> None:
    if event.delete:
        tweet = event.delete.tweet or event.delete.post or Tweet()
        found.notice("delete", "x", id=tweet.id, author=tweet.author_id)
    elif gone := event.user_delete or event.user_protect or event.user_suspend:
        found.notice("delete_account", "x", author=(gone.user or User()).id)
    else:
        found.skip("a compliance event that removes nothing")


def _read_deleted(line: BatchLine, found: Found, of: str | None) -> None:
    if line.action != "delete" or line.reason == "scrub_geo":
        found.skip("a compliance event that removes nothing")
    elif of == "posts":
        found.notice("delete", "x", id=line.id)
    elif of == "accounts":
        found.notice("delete_account", "x", author=line.id)
    else:
        found.reject(
            "a compliance result does not say what its id is; pass --format x-deleted-posts "
            "or --format x-deleted-accounts"
        )


FORMATS = (
    Format("x-v2", "data", Response, read_response, envelope=True),
    Format("x-v2", "id author_id created_at text", FlatLine, read_flat, unless=NOT_OF_X),
    skipped("x-v2", "meta", "a page without posts"),
    skipped("x-v2", "errors", "an error message from X"),
    skipped("x-v2", "meta errors", "a page without posts"),
    Format("auto", "id action reason", BatchLine, partial(_read_deleted, of=None), envelope=True),
    Format("x-deleted-posts", "id action reason", BatchLine, partial(_read_deleted, of="posts")),
    Format(
        "x-deleted-accounts", "id action reason", BatchLine, partial(_read_deleted, of="accounts")
    ),
)
