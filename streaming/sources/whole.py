"""All of an input's posts as one table, to fit on."""

import logging
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schemas.batches import Reject
from ...schemas.errors import InputError
from ...schemas.settings.input import InputSettings
from .drafts import NO_NOTICES, NO_POSTS
from .locations import open_source

log = logging.getLogger(__name__)


def read_posts(locations: Any, settings: InputSettings | None = None) -> pa.Table:
    """Each post once, in its latest version, without those that a notice deletes.

    Rejected records are logged as a warning, and counted in the schema's `rejected` metadata.
    """
    settings = settings or InputSettings()
    if "max_text_characters" not in settings.model_fields_set:
        settings = settings.model_copy(update={"max_text_characters": settings.max_record_bytes})
    source = open_source(locations, settings)
    if source.live:
        raise InputError("A live source never ends. Save its posts to a file, and name that.")
    posts, notices = [NO_POSTS], [NO_NOTICES]
    reasons: Counter[str] = Counter()
    examples: dict[str, Reject] = {}
    for batch in source.batches({}, by_time=False):
        posts.append(batch.posts)
        notices.append(batch.notices)
        for reject in batch.receipt.rejects:
            reasons[reject.reason] += 1
            examples.setdefault(reject.reason, reject)
    table = _current(pa.concat_tables(posts), pa.concat_tables(notices))
    problems = "; ".join(
        f"{count:,} rejected, first at {examples[reason].place}: {reason}"
        for reason, count in reasons.most_common(3)
    )
    if not len(table):
        raise InputError(f"No post could be read ({problems or 'check the files and filters'}).")
    if problems:
        log.warning("Some records were left out: %s.", problems)
    return table.replace_schema_metadata({"rejected": str(reasons.total())})


def _current(posts: pa.Table, notices: pa.Table) -> pa.Table:
    def keys(table: pa.Table, name: str) -> pa.Array:
        platform = table["platform"].fill_null("")
        return pc.binary_join_element_wise(platform, table[name], "\0").combine_chunks()

    for kind, name in (("delete", "id"), ("delete_account", "author")):
        if len(gone := notices.filter(pc.equal(notices["kind"], kind))):
            posts = posts.filter(pc.invert(pc.is_in(keys(posts, name), keys(gone, name))))
    ids = keys(posts, "id").dictionary_encode()
    if len(ids.dictionary) == len(posts):
        return posts
    latest_first = np.argsort(-posts["revision"].fill_null(0).to_numpy(), kind="stable")
    _, first = np.unique(ids.indices.to_numpy()[latest_first], return_index=True)
    return posts.take(np.sort(latest_first[first]))
