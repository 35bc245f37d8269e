"""Routes that take text: posts to store, and a text to score."""

import re

import msgspec
from fastapi import APIRouter, Depends, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from ...schemas import api
from ...schemas.errors import InputError
from ...schemas.post import Notice, Post
from ...streaming.scorer import Scorer
from ...streaming.sources import mended, parse_records
from .access import editors_only
from .parameters import NoParameters, TheQueries

router = APIRouter(tags=["Posts"])

SHOWN_REJECTS = 100

_RECORD = {"anyOf": [Post.model_json_schema(), Notice.model_json_schema()]}
_TEXT_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": api.Text.model_json_schema(),
            "example": {"text": "Cut taxes now"},
        }
    },
}
_POSTS_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"anyOf": [{"type": "array", "items": _RECORD}, _RECORD]},
            "example": [
                {
                    "id": "1",
                    "author": "ann",
                    "created_at": "2024-11-05T20:00Z",
                    "text": "Polls open",
                }
            ],
        },
        "application/x-ndjson": {"schema": _RECORD},
    },
}


@router.post(
    "/posts", dependencies=[Depends(editors_only)], openapi_extra={"requestBody": _POSTS_BODY}
)
async def posts(queries: TheQueries, request: Request, _: NoParameters) -> api.Acknowledgement:
    """Store posts: one JSON record, an array of them, or JSON Lines. For editors.

    The reply comes once they are durable. Sending again is safe: a known id is a duplicate.
    """
    return await run_in_threadpool(_submit, queries.writer, await request.body())


@router.post("/score", openapi_extra={"requestBody": _TEXT_BODY})
async def score(queries: TheQueries, request: Request, _: NoParameters) -> api.Score:
    """Place a text on the scale, with the terms that put it there. Nothing is stored."""
    try:  # whatever the content type, since curl calls every body a form
        text = api.Text.model_validate_json(mended(await request.body())).text
    except ValidationError as error:
        raise InputError(f'{error.errors()[0]["msg"]}. Send {{"text": "..."}}.') from None
    explanation = await run_in_threadpool(queries.explain, text)
    terms = [term._asdict() for term in explanation.terms]
    return api.Score(**explanation._asdict() | {"terms": terms})


def _submit(scorer: Scorer, body: bytes) -> api.Acknowledgement:
    records = _records(mended(body).strip())
    batch = parse_records(records, scorer.settings.input, lambda at: f"HTTP record {at + 1}")
    rejects = [
        {"place": reject.place, "reason": _without_flags(reject.reason)}
        for reject in batch.receipt.rejects[:SHOWN_REJECTS]
    ]
    outcomes = scorer.submit(batch)
    if outcomes and all(outcome == "rejected" for outcome, _ in outcomes):
        first = "{place}: {reason}".format(**rejects[0])
        raise InputError(f"No record could be read ({first}). /docs describes a post.")
    return api.Acknowledgement(
        kept=outcomes["kept", ""],
        outcomes=[
            api.Outcome(outcome=outcome, reason=_without_flags(reason) or None, count=count)
            for (outcome, reason), count in outcomes.most_common()
        ],
        rejects=rejects,
    )


def _without_flags(reason: str) -> str:
    """Whoever posts has no command line.

    >>> _without_flags("name the zone with --timezone")
    "name the zone with input.timezone, in the server's settings"
    """
    reworded, flags = re.subn(r"--([a-z]+)", r"input.\1", reason)
    return reworded + (", in the server's settings" if flags else "")


def _records(body: bytes) -> list[bytes]:
    if not body:
        raise InputError("The body is empty. Send a JSON record, an array of them, or JSON Lines.")
    try:
        if body.startswith(b"["):
            return [bytes(raw) for raw in msgspec.json.decode(body, type=list[msgspec.Raw])]
        return [bytes(msgspec.json.decode(body, type=msgspec.Raw))]
    except (msgspec.DecodeError, RecursionError) as error:
        if body.startswith(b"["):
            raise InputError(f"The array is not JSON ({error}). Nothing was stored.") from None
        return [line for line in body.splitlines() if line.strip()]
