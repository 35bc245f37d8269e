"""An editor's changes to topics: rename, merge, hide and undo.

They are a log, laid over what the sampler found. No post's row changes, so each can be undone.
"""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import pyarrow as pa

from ...models.labels import label_key
from ...schemas.errors import InputError
from .database import Store, append, run

LONGEST_LABEL = 200

_TOPICS = """
    SELECT topic, current, topic_label, known, born_at IS NULL AND NOT known, hidden
    FROM internal.named_topics
"""
# Most topics stand alone, and a long campaign has tens of thousands.
_LINKS = """
    SELECT topic, merged_into, born_at IS NULL AND NOT known AS residual FROM internal.topics
    WHERE merged_into IS NOT NULL OR residual OR current <> topic OR hidden
"""
_IN_FORCE = """
    SELECT action, topic, other, stream_time FROM internal.edits
    WHERE NOT undone AND action <> 'rename' ORDER BY edit
"""
_NEXT = """
    SELECT
        (SELECT coalesce(max(edit), 0) + 1 FROM internal.edits) AS edit,
        (SELECT max(minute) FROM internal.minutes) AS stream_time
"""
_SETTLE = """
    UPDATE internal.topics
    SET current = settled.current, hidden = settled.hidden, joined = settled.joined,
        joined_at = settled.joined_at
    FROM settled
    WHERE topics.topic = settled.topic AND (topics.current, topics.hidden, topics.joined)
        IS DISTINCT FROM (settled.current, settled.hidden, settled.joined)
"""


class _Topic(NamedTuple):
    topic: int
    current: int
    label: str
    known: bool
    residual: bool
    hidden: bool


def edit_topics(
    store: Store, action: str, topic: int, other: int | None = None, label: str | None = None
) -> dict[str, Any]:
    """Make an edit, and return its row of the view `edits`."""
    topics = {row[0]: _Topic(*row) for row in _rows(store, _TOPICS)}
    subject = _standing(topics, topic)
    if action == "rename":
        label = _checked_label(topics, subject, label or "")
    else:
        _check_story(subject)
    if action == "merge":
        _check_story(heir := _standing(topics, other))
        if (other := heir.topic) == subject.topic:
            raise InputError(f"Those are one story already: {subject.label!r}.")
    if action == "hide" and not any(topic.residual for topic in topics.values()):
        raise InputError("Under --method paper every post has a topic, so none can be hidden.")
    made = {"made_at": datetime.now(UTC), "action": action, "topic": subject.topic}
    made |= {"other": other, "label": label, "undone": False}
    with store.transaction():
        row = run(store.durable, _NEXT).to_pylist()[0] | made
        append(store.durable, "edits", pa.Table.from_pylist([row]))
        settle(store)
    return _described(store, row["edit"])


def undo_edit(store: Store, edit: int | None = None) -> dict[str, Any]:
    """Take back an edit, by default the last that is in force. Returns its row of `edits`."""
    in_force = [row[0] for row in _rows(store, "SELECT edit FROM internal.edits WHERE NOT undone")]
    if not in_force or edit not in (None, *in_force):
        wanted = "no edit" if edit is None else f"no edit {edit}"
        raise InputError(f"There is {wanted} to undo. The `edits` view lists them.")
    edit = edit or max(in_force)
    with store.transaction():
        run(store.durable, f"UPDATE internal.edits SET undone = true WHERE edit = {edit:d}")
        settle(store)
    return _described(store, edit)


def settle(store: Store) -> None:
    """Work out which topic each is now part of: by the sampler's merges, then by the editor's."""
    links = _rows(store, _LINKS)
    heirs = {topic: heir for topic, heir, _ in links}
    residual = next((topic for topic, _, is_residual in links if is_residual), None)

    def end_of(topic: int) -> int:
        while (heir := heirs.setdefault(topic, None)) is not None:
            topic = heir
        return topic

    edits, joined = _rows(store, _IN_FORCE), {}
    for action, topic, other, time in edits:
        if action == "merge" and (topic := end_of(topic)) != (other := end_of(other)):
            heirs[topic], joined[topic] = other, (other, time)
    hidden = {end_of(topic) for action, topic, _, _ in edits if action == "hide"}
    topics = [*heirs]
    ends, joins = [*map(end_of, topics)], [joined.get(topic, (None, None)) for topic in topics]
    settled = {
        "topic": pa.array(topics, pa.int32()),
        "current": pa.array([residual if end in hidden else end for end in ends], pa.int32()),
        "hidden": pa.array([end in hidden for end in ends], pa.bool_()),
        "joined": pa.array([heir for heir, _ in joins], pa.int32()),
        "joined_at": pa.array([time for _, time in joins], pa.timestamp("us", "UTC")),
    }
    run(store.durable, _SETTLE, settled=pa.table(settled))


def any_in_force(store: Store) -> bool:
    return bool(len(run(store.durable, _IN_FORCE)))


def _standing(topics: dict[int, _Topic], topic: int | None) -> _Topic:
    """The topic, or the one that it has merged into."""
    if topic is None or topic not in topics:
        raise InputError(f"There is no topic {topic}. The `topics` view lists their ids.")
    if topics[topic].hidden:
        raise InputError(
            f"Topic {topic} is hidden. Undo that first: the `edits` view has its number."
        )
    return topics[topics[topic].current]


def _check_story(topic: _Topic) -> None:
    if topic.known or topic.residual:
        raise InputError(
            f"{topic.label!r} is not a story. Areas come from the seeds: change those, and give "
            "the new model to `hustings update`."
        )


def _checked_label(topics: dict[int, _Topic], subject: _Topic, label: str) -> str:
    label = label.strip()
    if not label or not label.isprintable() or len(label) > LONGEST_LABEL:
        raise InputError(f"A label must be one line of 1 to {LONGEST_LABEL} characters.")
    for other in topics.values():
        stands = other.topic == other.current and other is not subject
        if stands and label_key(other.label) == label_key(label):
            are_stories = not (other.known or other.residual or subject.known or subject.residual)
            offer = f", or merge topic {subject.topic} into it" if are_stories else ""
            raise InputError(
                f"Topic {other.topic} is labelled {other.label!r}. Choose another label{offer}."
            )
    return label


def _described(store: Store, edit: int) -> dict[str, Any]:
    statement = f"SELECT * EXCLUDE (made_at) FROM edits WHERE edit = {edit:d}"
    described: dict[str, Any] = run(store.durable, statement).to_pylist()[0]
    return described


def _rows(store: Store, statement: str) -> list[tuple[Any, ...]]:
    return [*zip(*(column.to_pylist() for column in run(store.durable, statement)), strict=True)]
