"""Writes `format_1.tar.xz`. Run it with Hustings 0.1.0 installed, and with no later release.

The archive holds a model, a key, a night's records in two halves, and for each identity mode a
database of the first half with what its views showed: then, and once the second half was read.
"""

import json
import shutil
import tarfile
from importlib.metadata import version
from pathlib import Path

from hustings.services import Settings, fit, forget, query, rename, run
from hustings.services.demo import Scenario, simulate
from hustings.streaming.export import json_lines

FOLDER = Path("/tmp/format_1")  # a database records its sources' paths
HALF = "2025-03-15T21:52"

VIEWS = [
    "FROM citizens ORDER BY author",
    "FROM posts ORDER BY serial",
    "FROM topics ORDER BY topic",
    "FROM merged_topics ORDER BY topic",
    "FROM politicians",
    "FROM parties",
    "FROM ingest ORDER BY ALL",
    "SELECT reason, place, content FROM rejects",
    "FROM gaps",
    "FROM alerts",
    "FROM windows('15 minutes')",
    "FROM topic_windows('1 hour')",
    "FROM ideology_distribution('1 hour')",
    "FROM volume('1 hour') ORDER BY ALL",
]
SCORES = [
    "FROM citizens ORDER BY author",
    "SELECT author, created_at, terms, ideology, role, party, platform FROM posts ORDER BY serial",
    "FROM ingest WHERE reason IS DISTINCT FROM 'delete_account' ORDER BY ALL",
    "SELECT start, posts, citizen_posts, coverage, terms_per_word FROM windows('15 minutes')",
]


def records(election):
    """The two halves. The second tries to bring back what the first has removed."""
    posts = [json.loads(line) for line in json_lines(election.posts, nulls=False).splitlines()]
    cut = sum(post["created_at"] < HALF for post in posts)
    first, second = posts[:cut], posts[cut:]
    for half in (first, second):
        for post, author in zip(half[5::100], ["Émile", "ΟΔΥΣΣΕΑΣ", "@Ann"] * 9, strict=False):
            post["author"] = author
        half[7]["id"] = f"at://did:plc:example/post/{len(half)}"
        half[9].pop("platform")
    times = {"start": "2025-03-15T20:10:00Z", "end": "2025-03-15T20:12:00Z"}
    first += [
        {"notice": "delete", "id": first[20]["id"], "platform": first[20]["platform"]},
        {"notice": "delete", "id": first[21]["id"]},
        {"notice": "delete", "id": second[20]["id"]},
        {"notice": "delete_account", "author": "sim_citizen_00001"},
        {"notice": "follow", "author": "sim_citizen_00003", "target": "sim_meadow_01", "id": "f1"},
        {"notice": "follow", "author": "sim_citizen_00003", "target": "sim_meadow_02"},
        {"notice": "gap", "source": "chirper", "reason": "outage", **times},
        first[22] | {"text": first[23]["text"], "revision": 1},
        {"author": "sim_citizen_00004", "text": "no id and no time"},
    ]
    second += [
        *first[20:24],
        first[7],
        first[24] | {"id": "back-1", "author": "sim_citizen_00001"},
        first[25] | {"id": "back-2", "author": "sim_citizen_00002"},
        {"notice": "delete", "id": "f1"},
        {"notice": "delete", "id": first[26]["id"]},
        first[27] | {"text": first[28]["text"], "revision": 1},
    ]
    return ["".join(json.dumps(record) + "\n" for record in half) for half in (first, second)]


def write_views(db, statements, out):
    tables = {sql: json_lines(query(sql, db)).splitlines() for sql in statements}
    out.write_text(json.dumps({sql: [*map(json.loads, rows)] for sql, rows in tables.items()}))


def main():
    assert version("hustings") == "0.1.0"
    shutil.rmtree(FOLDER, ignore_errors=True)
    (scratch := FOLDER / "scratch").mkdir(parents=True)
    election = simulate(Scenario(minutes=130, posts_per_minute=22, citizens=150, story_at=70))
    model = fit(
        election.speeches.slice(0, 2400),
        election.politicians,
        election.order,
        seeds=election.seeds.slice(0, 500),
        follows=election.follows,
        settings=Settings().updated(ideology={"min_politician_share": 0.15}),
        out=FOLDER / "night.model",
    )
    first, second = records(election)
    (FOLDER / "first.jsonl").write_text(first)
    (FOLDER / "second.jsonl").write_text(second)
    (FOLDER / "night.key").write_text("a key for simulated people only\n")
    source = FOLDER / "posts.jsonl"
    for mode in ("pseudonyms", "keep", "none"):
        settings = Settings().updated(
            store={"identities": mode, "key_file": FOLDER / "night.key"},
            alerts={"rules": {"spike": {"kind": "volume_spike", "ratio": 1.3, "min_z": 2}}},
        )
        db, whole = FOLDER / f"{mode}.duckdb", scratch / f"{mode}.duckdb"
        source.write_text(first)
        run(source, db, model, settings=settings)
        rename(0, "Renamed", db)
        if mode != "none":
            forget("sim_citizen_00002", db, settings)
        write_views(db, VIEWS, FOLDER / f"{mode}.json")
        source.write_text(first + second)
        if mode == "none":  # it forgets everyone at a stop, so only a resumed run compares
            shutil.copy(db, whole)
            run(source, whole, model, settings=settings)
        else:
            forgotten = '{"notice": "delete_account", "author": "sim_citizen_00002"}\n'
            (scratch / "whole.jsonl").write_text(first + forgotten + second)
            run(scratch / "whole.jsonl", whole, model, settings=settings)
        write_views(whole, SCORES, FOLDER / f"{mode}.resumed.json")
    shutil.rmtree(scratch)
    source.unlink()
    with tarfile.open(Path(__file__).with_name("format_1.tar.xz"), "w:xz", preset=9) as archive:
        for path in sorted(FOLDER.iterdir()):
            archive.add(path, path.name)


if __name__ == "__main__":
    main()
