"""Routes by which an editor changes trackers and topics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query

from ...schemas import api
from ...streaming.scorer import Scorer
from ...streaming.store.trackers import read_trackers
from .access import editors_only
from .parameters import Named, NoParameters, TheQueries
from .queries import Queries

router = APIRouter(tags=["Editing"], dependencies=[Depends(editors_only)])


@router.post("/trackers", status_code=204)
def track(queries: TheQueries, tracker: api.NewTracker, _: NoParameters) -> None:
    """Save a search. It covers the stored past, so the reply may take some seconds. For editors."""
    with _editing(queries) as scorer:
        with queries.cursor() as cursor:
            names = {saved.name.casefold() for saved in read_trackers(cursor)}
        if tracker.name.strip().casefold() in names and not tracker.replace:
            raise HTTPException(409, "A tracker has that name already. Choose another.")
        scorer.track(tracker.name, tracker.query, tracker.group)


@router.delete("/trackers", status_code=204)
def untrack(queries: TheQueries, tracker: Annotated[Named, Query()]) -> None:
    """Remove a tracker and its figures. For editors."""
    with _editing(queries) as scorer:
        scorer.untrack(tracker.name)


@router.post("/edits")
def edit_topics(queries: TheQueries, edit: api.NewTopicEdit, _: NoParameters) -> api.TopicEdit:
    """Rename a topic, or merge or hide a story. For editors."""
    if (edit.into is None) == (edit.action == "merge") or (edit.label is None) == (
        edit.action == "rename"
    ):
        raise HTTPException(
            422, "Give `into` with a merge, `label` with a rename, and neither otherwise."
        )
    with _editing(queries) as scorer:
        return api.TopicEdit(**scorer.edit_topics(edit.action, edit.topic, edit.into, edit.label))


@router.delete("/edits/{edit}")
def undo_edit(queries: TheQueries, edit: int | Literal["last"], _: NoParameters) -> api.TopicEdit:
    """Take back the edit with this number, or the `last`. For editors."""
    with _editing(queries) as scorer:
        return api.TopicEdit(**scorer.undo_edit(None if edit == "last" else edit))


@contextmanager
def _editing(queries: Queries) -> Iterator[Scorer]:
    yield queries.writer
    queries.refresh()
