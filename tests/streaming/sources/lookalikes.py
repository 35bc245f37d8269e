"""Invented posts, written as each platform and tool writes them."""

import csv
import html
import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pandas as pd
import pyarrow as pa
from hustings.schemas.batches import PostBatch
from hustings.schemas.settings.input import InputSettings
from hustings.streaming.sources import files, open_source, pipe, scan


@dataclass(frozen=True)
class Said:
    id: str
    user: int
    text: str
    at: datetime = datetime(2024, 11, 5, 21, 30, 7, tzinfo=UTC)
    repost_of: int | None = None
    reply_to: int | None = None

    @property
    def iso(self):
        return f"{self.at:%Y-%m-%dT%H:%M:%S}.000Z"

    @property
    def clipped(self):
        return (f"RT @user{self.repost_of}: " if self.repost_of else "") + self.text[:20] + "…"


LONG = "The bridge toll, the “levy”, and schools; " * 9 + "the end 🗳"
SAID = [
    Said("1853900000000000001", 11, LONG),
    Said("1853900000000000002", 12, LONG.upper(), repost_of=11),
    Said("1853900000000000003", 13, 'Queue at the "hall"\nnow short', reply_to=12),
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def table(rows, separator=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def normalised(records):
    return pd.json_normalize(records).to_csv(index=False).encode()


def handle(user):
    return user and f"user{user}"


def number(user):
    return user and str(user)


def plain(post):
    return {
        "id": post.id,
        "author": handle(post.user),
        "created_at": post.iso,
        "text": post.text,
        "repost_of": handle(post.repost_of),
        "reply_to": handle(post.reply_to),
    }


def x_v1(post):
    tweet = {
        "id": float(post.id),
        "id_str": post.id,
        "created_at": f"{post.at:%a %b %d %H:%M:%S +0000 %Y}",
        "user": {"id_str": str(post.user), "screen_name": handle(post.user)},
        "text": post.clipped,
        "in_reply_to_user_id_str": number(post.reply_to),
        "lang": "en",
    }
    if post.repost_of:
        return tweet | {"retweeted_status": x_v1(Said("7", post.repost_of, post.text))}
    return tweet | {"truncated": True, "extended_tweet": {"full_text": post.text}}


def x_v2(post, word="tweet", flat=False):
    tweet = {"id": post.id, "author_id": str(post.user), "created_at": post.iso}
    tweet |= {"text": post.clipped, "in_reply_to_user_id": number(post.reply_to)}
    if flat:
        tweet["author"] = {"id": str(post.user), "username": handle(post.user)}
    if not post.repost_of:
        return tweet | {f"note_{word}": {"text": post.text}}
    reference = {"type": "retweeted", "id": f"{post.id}0"}
    return tweet | {
        f"referenced_{word}s": [reference | (original(post, word, flat) if flat else {})]
    }


def original(post, word, flat=False):
    return x_v2(Said(f"{post.id}0", post.repost_of, post.text), word, flat)


def x_page(posts, word="tweet"):
    users = {user for post in posts for user in (post.user, post.repost_of) if user}
    return {
        "data": [x_v2(post, word) for post in posts],
        "includes": {
            "users": [{"id": str(user), "username": handle(user)} for user in users],
            f"{word}s": [original(post, word) for post in posts if post.repost_of],
        },
        "errors": [{"title": "Not Found Error"}],
    }


def x_line(post):
    return x_page([post]) | {"data": x_v2(post), "matching_rules": []}


def x_web(post):
    legacy = {key: x_v1(post)[key] for key in ("created_at", "in_reply_to_user_id_str")}
    legacy |= {"user_id_str": str(post.user), "full_text": post.clipped}
    names = {"core" if post.user % 2 else "legacy": {"screen_name": handle(post.user)}}
    tweet = {"rest_id": post.id, "legacy": legacy, "core": {"user_results": {"result": names}}}
    if not post.repost_of:
        return tweet | {"note_tweet": {"note_tweet_results": {"result": {"text": post.text}}}}
    wrapped = {"tweet": x_web(Said("7", post.repost_of, post.text))}
    legacy["retweeted_status_result"] = {"result": wrapped}
    return tweet


def zeeschuimer(post):
    return {
        "id": 5,
        "source_platform": "twitter.com",
        "timestamp_collected": 1,
        "data": x_web(post),
    }


SKEW = timedelta(hours=5)  # of a client that writes its local time as UTC


def commit(post, operation="create"):
    record = {"text": post.text, "langs": ["en"], "createdAt": (post.at - SKEW).isoformat()}
    if post.reply_to:
        record["reply"] = {"parent": {"uri": f"at://did:plc:{post.reply_to}/app.bsky.feed.post/1"}}
    change = {"operation": operation, "collection": "app.bsky.feed.post", "rkey": post.id}
    return change if operation == "delete" else change | {"record": record}


def jetstream_v1(post, operation="create"):
    seen = round(post.at.timestamp() * 1e6)
    event = {"did": f"did:plc:{post.user}", "time_us": seen, "kind": "commit"}
    return event | {"commit": commit(post, operation)}


def jetstream_v2(post, operation="create", sequence=1):
    payload = {"$type": "network.bsky.jetstream.subscribeEvents#commit", "seq": sequence}
    payload |= {"did": f"did:plc:{post.user}", "time": post.at.isoformat()}
    return {"$type": "message", "payload": payload | commit(post, operation)}


def bluesky_view(post):
    return {
        "uri": f"at://did:plc:{post.user}/app.bsky.feed.post/{post.id}",
        "cid": "bafyreidwaivazkwu67xztlmuobx35hs2lnfh3kolmgfmucldvhd3sgzcqi",
        "author": bluesky_profile(post.user),
        "record": commit(post)["record"] | {"$type": "app.bsky.feed.post", "createdAt": post.iso},
        "indexedAt": (post.at + timedelta(seconds=2)).isoformat(),
    }


def bluesky_profile(user):
    return {"did": f"did:plc:{user}", "handle": f"{handle(user)}.example.org"}


def bluesky_item(post):
    if not post.repost_of:
        return {"post": bluesky_view(post)}
    original = Said("7", post.repost_of, post.text, post.at - timedelta(days=400))
    reason = {
        "$type": "app.bsky.feed.defs#reasonRepost",
        "by": bluesky_profile(post.user),
        "uri": f"at://did:plc:{post.user}/app.bsky.feed.repost/{post.id}",
        "indexedAt": post.iso,
    }
    return {"post": bluesky_view(original), "reason": reason}


def mastodon(post):
    def account(user):
        return {"id": str(user), "acct": handle(user), "url": f"https://toot.example/@user{user}"}

    marked = html.escape(post.text, quote=False).replace("\n", "<br />")
    return {
        "id": post.id,
        "uri": f"https://toot.example/statuses/{post.id}",
        "created_at": post.iso,
        "account": account(post.user),
        "content": "" if post.repost_of else f"<p><span>{marked}</span></p>",
        "reblog": post.repost_of and mastodon(Said("7", post.repost_of, post.text)),
        "in_reply_to_account_id": number(post.reply_to),
        "mentions": [account(post.reply_to)] if post.reply_to else [],
    }


def twarc_csv(post):
    return {
        "id": post.id,
        "referenced_tweets.retweeted.id": post.repost_of and "7",
        "author_id": post.user,
        "author.id": post.user,
        "author.username": handle(post.user),
        "in_reply_to_user_id": post.reply_to,
        "retweeted_user_id": post.repost_of,
        "created_at": post.iso,
        "text": post.text.replace("\n", "\\n"),
    }


def rtweet(post):
    return {
        "user_id": f"x{post.user}",
        "status_id": f"x{post.id}",
        "created_at": f"{post.at:%Y-%m-%d %H:%M:%S}",
        "screen_name": handle(post.user),
        "text": post.text.replace("🗳", "<U+0001F5F3>"),
        "reply_to_user_id": f"x{post.reply_to}" if post.reply_to else "NA",
        "retweet_user_id": f"x{post.repost_of}" if post.repost_of else "NA",
    }


def academictwitter(post):
    return {
        "": 1,
        "tweet_id": post.id,
        "user_username": handle(post.user),
        "text": post.clipped if post.repost_of else post.text,
        "author_id": post.user,
        "created_at": post.iso,
        "in_reply_to_user_id": post.reply_to or "NA",
        "sourcetweet_type": "retweeted" if post.repost_of else "quoted",
        "sourcetweet_author_id": post.repost_of or 99,
        "sourcetweet_text": post.text if post.repost_of else "Something else",
    }


def tcat(post):
    return {
        "id": post.id,
        "time": int(post.at.timestamp()),
        "from_user_name": handle(post.user),
        "from_user_id": post.user,
        "text": (f"RT @user{post.repost_of}: " if post.repost_of else "") + post.text,
        "to_user_name": handle(post.reply_to),
    }


def four_cat(post):
    return {
        "id": post.id,
        "thread_id": post.id,
        "unix_timestamp": int(post.at.timestamp()),
        "body": (f"RT @user{post.repost_of}: " if post.repost_of else "") + post.text,
        "author": handle(post.user),
        "author_id": post.user,
        "retweeted_user": handle(post.repost_of),
        "replied_author": handle(post.reply_to),
    }


def crowdtangle(post):
    return {
        "Page Name": "A page",
        "User Name": handle(post.user),
        "Facebook Id": post.user,
        "Post Created": f"{post.at - timedelta(hours=3):%Y-%m-%d %H:%M:%S} BRT",
        "URL": f"https://social.example/{post.id}",
        "Message": post.text,
    }


def meta(post):
    return {
        "id": post.id,
        "post_owner.id": post.user,
        "surface.id": 99,
        "creation_time": post.iso,
        "text": post.text,
    }


def other_table(post):
    return {
        "Post ID": post.id,
        "Username": handle(post.user),
        "Date": f"{post.at:%Y-%m-%d}",
        "Time": f"{post.at:%H:%M:%S}",
        "Content": post.text,
    }


def each(shape, write=lines):
    return lambda posts: write([shape(post) for post in posts])


def events(statuses):
    return b":)\n" + b"".join(b"event: update\ndata: " + lines([one]) + b"\n" for one in statuses)


def socket_events(statuses):
    return lines({"event": "update", "payload": json.dumps(one)} for one in statuses)


# Name -> (its --format, its writer, which of reposts and replies it shows).
FILES = {
    "plain.jsonl": ("plain", each(plain), "reposts replies"),
    "plain.json": ("plain", each(plain, lambda all: json.dumps(all).encode()), "reposts replies"),
    "plain.csv": ("plain", each(plain, table), "reposts replies"),
    "x-v1.jsonl": ("x-v1", each(x_v1), "reposts replies"),
    "x-v1-search.json": (
        "x-v1",
        each(x_v1, lambda all: json.dumps({"statuses": all}, indent=2).encode()),
        "reposts replies",
    ),
    "x-v2-page.jsonl": ("x-v2", lambda posts: lines([x_page(posts)]), "reposts replies"),
    "x-v2-posts.jsonl": ("x-v2", lambda posts: lines([x_page(posts, "post")]), "reposts replies"),
    "x-v2-stream.jsonl": ("x-v2", each(x_line), "reposts replies"),
    "x-v2-flat.jsonl": ("x-v2", each(lambda post: x_v2(post, flat=True)), "reposts replies"),
    "zeeschuimer.ndjson": ("zeeschuimer", each(zeeschuimer), "reposts replies"),
    "4cat.ndjson": ("zeeschuimer", each(x_web), "reposts replies"),
    "jetstream-v1.jsonl": ("jetstream", each(jetstream_v1), "replies"),
    "jetstream-v2.jsonl": ("jetstream", each(jetstream_v2), "replies"),
    "bluesky-items.jsonl": ("bluesky", each(bluesky_item), "reposts"),
    "bluesky-posts.jsonl": ("bluesky", each(bluesky_view), "replies"),
    "bluesky-feed.jsonl": (
        "bluesky",
        each(bluesky_item, lambda all: lines([{"feed": all}])),
        "reposts",
    ),
    "bluesky-search.json": (
        "bluesky",
        each(bluesky_view, lambda all: json.dumps({"posts": all}, indent=1).encode()),
        "replies",
    ),
    "mastodon.jsonl": ("mastodon", each(mastodon), "reposts replies"),
    "mastodon.sse": ("mastodon", each(mastodon, events), "reposts replies"),
    "mastodon-socket.jsonl": ("mastodon", each(mastodon, socket_events), "reposts replies"),
    "x-v1.csv": ("x-v1-table", each(x_v1, normalised), "reposts replies"),
    "twarc.csv": ("twarc-csv", each(twarc_csv, table), "reposts replies"),
    "rtweet.csv": ("rtweet", each(rtweet, table), "reposts replies"),
    "academictwitter.csv": ("academictwitter", each(academictwitter, table), "reposts replies"),
    "tcat.tsv": ("tcat", each(tcat, lambda rows: table(rows, "\t")), "reposts replies"),
    "4cat.csv": ("4cat", each(four_cat, table), "reposts replies"),
    "crowdtangle.csv": ("crowdtangle", each(crowdtangle, table), ""),
    "meta.csv": ("meta", each(meta, table), ""),
    "other.csv": ("table", each(other_table, table), ""),
    "other.jsonl": ("table", each(other_table), ""),
}


def merged(batches):
    whole = PostBatch()
    for batch in batches:
        whole.posts = pa.concat_tables([whole.posts, batch.posts])
        whole.notices = pa.concat_tables([whole.notices, batch.notices])
        whole.receipt.merge(batch.receipt)
    return whole


def read(location, positions=None, **settings):
    """All of a source as one batch."""
    return merged(open_source(location, InputSettings(**settings)).batches(positions or {}))


def ids(batch):
    return batch.posts["id"].to_pylist()


def reasons(batch):
    return [reject.reason for reject in batch.receipt.rejects]


def simple(count, start=0):
    return [plain(Said(f"p{index}", 1, f"Post {index}")) for index in range(start, start + count)]


def read_in_pieces(monkeypatch, size):
    for module in (files, pipe):
        for name in ("BATCH_BYTES", "PIECE_BYTES", "HEAD_BYTES"):
            monkeypatch.setattr(module, name, size)
    monkeypatch.setattr(scan, "HEAD_BYTES", size)
