"""The text stage: posts in, stems and evidence out. It holds no state, so it scales out."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..models.accounts import lots
from ..models.ideology.editions import Edition
from ..models.model import Model
from ..models.text import Analyzer, Tokens
from ..models.text.copies import Fingerprints
from ..models.text.mentions import MENTIONED, REPOSTED, Named
from ..models.topics import SeededTopics
from ..models.topics.classifier import AreaClassifier
from ..schemas.arrays import Array, Bools, Indices, numbers, with_columns
from ..schemas.batches import POSTS, PostBatch, Receipt
from ..schemas.settings import Settings
from .deletions import local_ids
from .identity import Identity
from .matching import MatchColumns, unmatched
from .weighing import Weigher

NOBODY = -1  # in a column of politicians
_POLITICIANS = ("politician", "reposted", "addressed")


@dataclass
class TermsBatch:
    """A `PostBatch` with only the names that may be stored, but for its `originals`.

    `posts` has `key, id, local_id, revision, author, name, platform, created_at`; the author's
    `lot`; whether it is a `repost`; the columns of its `Weigher`, `Fingerprints`, `AreaColumns` and
    `MatchColumns`; and the politician who wrote it, whom it `reposted` and whom it `addressed`, and
    all whom it `named`.
    `notices` has `kind, key, author, name, politician, platform, after_posts`.
    """

    posts: pa.Table
    tokens: Tokens
    notices: pa.Table
    receipt: Receipt
    originals: pa.Table  # the posts' `text`, and under `--keep-text` all their columns
    model: Model | None = None  # whose politicians it numbers; by default the one given to the run
    edition: Edition | None = None  # that weighed it; by default the model's own lexicon

    def under(self, model: Model, made_with: Model, identity: Identity) -> "TermsBatch":
        """As nearly as can be what a stage with a newer model would have made."""
        renumbered = model.roster.find(pa.array(made_with.roster.authors, pa.string()))
        renumbered, posts = np.append(renumbered, np.int32(NOBODY)), self.posts
        columns = {name: renumbered[numbers(posts[name])] for name in _POLITICIANS}
        # Of a newly listed politician, only their own posts can still be told.
        accounts = identity.author_keys(pa.array(model.roster.accounts, pa.string()))
        places = numbers(pc.index_in(posts["author"], pa.array(accounts)).fill_null(-1))
        by_key = np.append(model.roster.owners, np.int32(NOBODY))[places]
        columns["politician"] = np.where(by_key == NOBODY, columns["politician"], by_key)
        named = posts["named"].combine_chunks()
        columns["named"] = pa.ListArray.from_arrays(
            named.offsets, renumbered[numbers(named.values)]
        )
        posts = Weigher(model)(unmatched(with_columns(posts, columns)), self.tokens)
        followed = {"politician": renumbered[numbers(self.notices["politician"])]}
        notices = with_columns(self.notices, followed)
        return replace(self, posts=posts, notices=notices, model=model, edition=None)


class AreaColumns:
    """What the text stage adds to a batch. `area` is a place among the model's labels."""

    def __init__(self, model: Model | None, settings: Settings) -> None:
        self.seeded = (model and model.topics) or SeededTopics.empty()
        # The paper's sampler finds the known topics itself.
        seeded = SeededTopics.empty() if self.seeded.method == "paper" else self.seeded
        self.classifier = AreaClassifier(
            seeded, settings.topics, model.text if model else settings.text
        )
        made_of = model and model.topics_fingerprint, settings.topics.ignore
        self.stamp = zlib.crc32(repr((made_of, settings.topics.min_words)).encode())

    def __call__(self, tokens: Tokens) -> dict[str, Array]:
        area, probability = self.classifier.assign(tokens)
        stamps = np.full(len(tokens), self.stamp, np.uint32)
        return {"area": area, "area_probability": probability, "classifier": stamps}


class TextStage:
    """Not safe to share between threads: the analyzer caches stems."""

    def __init__(self, model: Model | None, settings: Settings, identity: Identity) -> None:
        self._kept = POSTS.names if settings.store.keep_text else ["text"]
        self.model = model
        self.weigher = Weigher(model)  # a runner may put the scorer's in its place, to spare it
        self._identity, self._areas = identity, AreaColumns(model, settings)
        self._analyzer = Analyzer(model.text if model else settings.text)
        self.matches = MatchColumns(self._analyzer.settings)  # a runner gives it the queries

    def __call__(self, batch: PostBatch) -> TermsBatch:
        tokens = self._analyzer.analyze(batch.posts["text"], batch.posts["lang"])
        receipt = batch.receipt
        if self._identity.mode != "keep":
            receipt.rejects = [reject._replace(content=None) for reject in receipt.rejects]
        notices = self._notices(batch.notices, len(batch.posts))
        return TermsBatch(
            self.matches(self.weigher(self._posts(batch.posts, tokens), tokens), tokens),
            tokens,
            notices,
            receipt,
            batch.posts.select(self._kept),
            self.model,
            self.weigher.edition,
        )

    def _posts(self, posts: pa.Table, tokens: Tokens) -> pa.Table:
        keys = self._identity.post_keys(posts["id"])
        reposts = numbers(pc.starts_with(posts["text"], "RT @"))
        for column in ("repost_of", "repost_of_handle"):
            reposts |= numbers(posts[column].is_valid())
        named = Named.of(
            posts["text"] if self.model else pa.array([], pa.string()), self._politicians
        )
        return pa.table(
            {
                "key": keys,
                "id": self._identity.stored(posts["id"]),
                "local_id": local_ids(posts["id"]),
                "revision": posts["revision"].fill_null(0),
                **self._identity.author_columns(posts["author"]),
                "name": self._identity.stored(posts["author"]),
                "platform": posts["platform"],
                "created_at": posts["created_at"],
                "lot": lots(posts["author"]),
                "repost": reposts,
                **Fingerprints.of(tokens, reposts).columns(),
                **self._areas(tokens),
                **self._global_keys(posts["global_id"]),
                "politician": self._politicians(posts["author"], posts["handle"]),
                "reposted": self._reposted(posts, named),
                "addressed": self._addressed(posts, named, reposts),
                "named": self._named(posts, named),
            }
        )

    def _global_keys(self, ids: pa.ChunkedArray) -> dict[str, pa.Array]:
        """A column that few batches need: see `Aliases`."""
        if ids.null_count == len(ids):
            return {}
        return {"global_key": pc.if_else(ids.is_valid(), self._identity.post_keys(ids), None)}

    def _notices(self, notices: pa.Table, posts: int) -> pa.Table:
        ids, authors = notices["id"], notices["author"]
        by_citizen = self._politicians(authors) == NOBODY  # a politician's own place is frozen
        return pa.table(
            {
                "kind": notices["kind"],
                "key": pc.if_else(ids.is_valid(), self._identity.post_keys(ids), None),
                **self._identity.author_columns(authors),
                "name": self._identity.stored(authors),
                "politician": np.where(by_citizen, self._politicians(notices["target"]), NOBODY),
                "platform": notices["platform"],
                "after_posts": notices["after_posts"].fill_null(posts),
            }
        )

    def _politicians(self, *accounts: pa.ChunkedArray) -> Indices:
        """Per row, the first politician that one of these columns names."""
        found = np.full(len(accounts[0]), NOBODY, np.int32)
        for column in accounts:
            if self.model and column.null_count < len(column):
                found = np.where(found == NOBODY, self.model.roster.find(column), found)
        return found

    def _reposted(self, posts: pa.Table, named: Named) -> Indices:
        found = self._politicians(posts["repost_of"], posts["repost_of_handle"])
        return np.where(found == NOBODY, named.first(REPOSTED, len(posts)), found)

    def _addressed(self, posts: pa.Table, named: Named, reposts: Bools) -> Indices:
        """The politician whom a post answers, or else the first that it mentions."""
        found = self._politicians(posts["reply_to"], posts["reply_to_handle"])
        if posts["mentions"].null_count < len(posts):
            mentions = posts["mentions"].combine_chunks()
            mentioned = self._politicians(pc.list_flatten(mentions))
            rows = pc.list_parent_indices(mentions).to_numpy()[mentioned != NOBODY]
            rows, first = np.unique(rows, return_index=True)
            unset = found[rows] == NOBODY
            found[rows[unset]] = mentioned[mentioned != NOBODY][first[unset]]
        by_text = (found == NOBODY) & numbers(posts["mentions"].is_null()) & ~reposts
        return np.where(by_text, named.first(MENTIONED, len(posts)), found)

    def _named(self, posts: pa.Table, in_text: Named) -> pa.ListArray:
        """The politicians whom a post reposts, answers or mentions, in a field or in its text."""
        places = []
        for name in ("repost_of", "repost_of_handle", "reply_to", "reply_to_handle"):
            if posts[name].null_count < len(posts):
                places.append((np.arange(len(posts)), posts[name]))
        if posts["mentions"].null_count < len(posts):
            mentions = posts["mentions"].combine_chunks()
            places.append((numbers(pc.list_parent_indices(mentions)), pc.list_flatten(mentions)))
        pairs = [in_text.posts.astype(np.int64) << 32 | in_text.accounts]
        for rows, accounts in places:
            found = self._politicians(accounts)
            pairs.append((rows << 32 | found)[found != NOBODY])
        named = np.sort(np.concatenate(pairs))
        offsets = (named >> 32).searchsorted(np.arange(len(posts) + 1)).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, named.astype(np.int32))
