"""X's web data, as Zeeschuimer and 4CAT save it. It changes often, so any key may be absent."""

from .base import (
    Entities,
    Fields,
    Format,
    Found,
    Id,
    Row,
    first_version,
    iso_time,
    mentioned,
    quoting,
    without_prefix,
)


class Names(Fields):
    screen_name: str | None = None


class User(Fields):
    core: Names | None = None
    legacy: Names | None = None


class UserResults(Fields):
    result: User | None = None


class Core(Fields):
    user_results: UserResults | None = None


class Note(Fields):
    text: str | None = None
    entity_set: Entities | None = None


class NoteResults(Fields):
    result: Note | None = None


class NoteTweet(Fields):
    note_tweet_results: NoteResults | None = None


class EditControl(Fields):
    edit_tweet_ids: list[Id] | None = None
    edit_control_initial: "EditControl | None" = None


class Result(Fields):
    result: "Tweet | None" = None


class Legacy(Fields):
    user_id_str: str | None = None
    created_at: str | None = None
    full_text: str | None = None
    lang: str | None = None
    entities: Entities | None = None
    retweeted_status_result: Result | None = None
    in_reply_to_user_id_str: str | None = None
    in_reply_to_screen_name: str | None = None


class Tweet(Fields):
    rest_id: Id = None
    legacy: Legacy | None = None
    core: Core | None = None
    user: Names | None = None
    note_tweet: NoteTweet | None = None
    edit_control: EditControl | None = None
    quoted_status_result: Result | None = None
    tweet: "Tweet | None" = None  # where a tweet with limited visibility is wrapped


class TweetLine(Tweet, kw_only=True):
    rest_id: Id
    legacy: Legacy | None


class Envelope(Fields):
    source_platform: str
    data: Tweet


EMPTY = Legacy()


def _unwrapped(wrapper: Result | None) -> Tweet | None:
    """None also for a tombstone."""
    tweet = wrapper.result if wrapper else None
    tweet = (tweet.tweet or tweet) if tweet else None
    return tweet if tweet and tweet.legacy else None


def _handle(tweet: Tweet) -> str | None:
    user = tweet.core and tweet.core.user_results and tweet.core.user_results.result
    places = (user.core, user.legacy) if user else (tweet.user,)
    return next((names.screen_name for names in places if names and names.screen_name), None)


def _words(tweet: Tweet) -> tuple[str | None, Entities | None]:
    results = tweet.note_tweet and tweet.note_tweet.note_tweet_results
    note, legacy = (results and results.result) or Note(), tweet.legacy or EMPTY
    return note.text or legacy.full_text, note.entity_set or legacy.entities


def read_tweet(tweet: Tweet, found: Found) -> None:
    tweet = tweet.tweet or tweet
    legacy = tweet.legacy or EMPTY
    original = _unwrapped(legacy.retweeted_status_result)
    text, entities = _words(original or tweet)
    reposted = _handle(original) if original else None
    if legacy.retweeted_status_result and not original:
        text, reposted = without_prefix(text)
    if quoted := _unwrapped((original or tweet).quoted_status_result):
        text = quoting(text, _handle(quoted), _words(quoted)[0])
    edits = (not legacy.retweeted_status_result and tweet.edit_control) or EditControl()
    id, revision = first_version(
        tweet.rest_id, (edits.edit_control_initial or edits).edit_tweet_ids
    )
    row = Row(
        record=found.record,
        id=id,
        author=legacy.user_id_str,
        handle=_handle(tweet),
        created_at=iso_time(legacy.created_at),
        text=text,
        platform="x",
        lang=legacy.lang,
        revision=revision,
        repost_of=(original.legacy or EMPTY).user_id_str if original else None,
        repost_of_handle=reposted,
        reply_to=legacy.in_reply_to_user_id_str,
        reply_to_handle=legacy.in_reply_to_screen_name,
        mentions=mentioned(entities),
    )
    found.posts.append(row)


def read_envelope(envelope: Envelope, found: Found) -> None:
    if envelope.source_platform in ("twitter.com", "x.com"):
        read_tweet(envelope.data, found)
    else:
        found.reject("Zeeschuimer data from a platform other than X")


FORMATS = (
    Format("zeeschuimer", "source_platform data", Envelope, read_envelope, envelope=True),
    Format("zeeschuimer", "rest_id legacy", TweetLine, read_tweet),
)
