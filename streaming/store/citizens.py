"""Every citizen's running sums: in memory for speed, and in the database as a log of changes."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...models.compiled.hashing import KeyTable
from ...models.compiled.kernels import bare
from ...models.compiled.lanes import prefetch
from ...models.ideology.axes import Spectrum
from ...models.model import Model
from ...schemas.arrays import Array, Floats, Indices, Ints, Keys, nullable, numbers
from ...schemas.batches import NO_ONE
from ..stages import NOBODY
from .database import Store, append, run
from .links import Links
from .profiles import ProfileSums, RunningSums, forget_profiles
from .removal import Removals
from .tally import stamped

TEXT_SUMS = ("posts", "terms", "weight")
SUMS = (*TEXT_SUMS, "links", "link_sum")

_CITIZEN = np.dtype(
    [(name, np.int64) for name in ("terms", "weight", "link_sum")]
    + [("author", np.uint64), ("posts", np.int32), ("links", np.int32)]
    + [("commit", np.int32), ("changed", np.int32)]  # `commit` is 0 if there is no row
)

# The log may grow to this length. A shorter one would cost more to rewrite than it saves to read.
ROWS_PER_CITIZEN, SPARE_ROWS = 3, 500_000
DROPPED_PER_COMMIT = 300_000
READ_AT_ONCE = 1_000_000  # posts
AHEAD = 16  # citizens, for the processor to fetch their rows

# Unsigned posts have no sums that outlast a restart.
_POSTS = f"""
    SELECT author, terms, weight, profile FROM internal.posts
    WHERE serial >= {{first:d}} AND serial < {{end:d}} AND politician < 0 AND author <> {NO_ONE}
"""


class Standing(NamedTuple):
    """Where each post's author stood just after writing it."""

    posts: Ints
    terms: Ints
    ideology: Floats
    se: Floats
    axes: Floats | None  # a column for each further one


class Citizens:
    def __init__(self, store: Store, model: Model | None) -> None:
        self._store, self._model = store, model
        self._links = Links(store, model.network) if model and model.network else None
        self._profiles = ProfileSums(model.spectrum) if model and model.spectrum else None
        self._index = KeyTable()
        self._rows: Array = np.zeros(0, _CITIZEN)
        self._changed: list[Indices] = []
        self._new_names: list[pa.Table] = []
        self._logged: Counter[int] = Counter()  # commit -> its rows
        # While an edition rescores: everybody's sums over the posts before the serial `_frontier`.
        self._rescored: RunningSums | None = None
        self._frontier = 0
        self._load()

    def add(self, posts: pa.Table) -> Standing:
        """Count these citizens' posts."""
        if self._links:
            self._links.add_reposts(posts)
        rows = self._touch(numbers(posts["author"]), posts["name"])
        return self._standing(posts, self._add(rows, self._evidence(posts)))

    def rescore(self, old: pa.Table, new: pa.Table) -> Standing:
        """Count stored posts anew, with other evidence: all of them in order, a slice at a time."""
        if self._rescored is None:
            self._rescored = self._sums_before(old["serial"][0].as_py())
        self._frontier = old["serial"][-1].as_py() + 1
        by_citizen = numbers(old["politician"]) == NOBODY
        if not by_citizen.all():
            old, new = old.filter(by_citizen), new.filter(by_citizen)
        rows = self._touch(numbers(old["author"]))
        evidence = self._evidence(new)
        self._add(rows, evidence - self._evidence(old))
        return self._standing(new, self._rescored.add(rows, evidence))

    def break_off_rescoring(self) -> None:
        """Call this unless `rescore` goes on with the very next posts that the sums hold."""
        self._rescored = None

    def _sums_before(self, serial: int) -> RunningSums:
        """Everybody's sums without the stored posts from this serial on."""
        store, rows = self._store, np.arange(len(self._index), dtype=np.int32)
        sums = RunningSums(len(TEXT_SUMS) + (self._profiles.width if self._profiles else 0))
        if not serial and store.keeps_people:
            return sums
        for part in np.array_split(rows, len(rows) // READ_AT_ONCE + 1):
            sums.add(part, self._totals(part))
        for first in range(serial, store.facts["posts"], READ_AT_ONCE):
            posts = run(store.personal, _POSTS.format(first=first, end=first + READ_AT_ONCE))
            sums.add(self._index.find(numbers(posts["author"])), -self._evidence(posts))
        return sums

    def _totals(self, rows: Indices) -> Ints:
        profiles = [self._profiles.of(rows)] if self._profiles else []
        return np.column_stack([*(self._rows[name][rows] for name in TEXT_SUMS), *profiles])

    def convert_sealed(self, converted: Callable[[Ints, Ints], Ints]) -> None:
        """Give a new weight, from its terms and weight, to the part of each sum that has no rows.

        Only under `--identities none` do posts leave their rows and stay in the sums.
        """
        if not self._store.keeps_people:
            rows = self._touch(self._rows["author"][: len(self._index)].copy())
            _, terms, weight, *_ = self._sums_before(0).of(rows).T
            self._rows["weight"][rows] += converted(terms, weight) - weight

    def adopt(self, model: Model, politicians: Keys) -> None:
        """Score everybody by a new model, in which these accounts are politicians'."""
        self._empty(politicians)
        old, self._model = self._model.spectrum if self._model else None, model
        if model.network:
            self._links = Links(self._store, model.network)
            self._links.renew(politicians)
        if _columns(old) != _columns(model.spectrum):
            forget_profiles(self._store)
            self._profiles = ProfileSums(model.spectrum) if model.spectrum else None
        elif self._profiles and model.spectrum:
            self._profiles.spectrum = model.spectrum
        everybody = self._rows[: len(self._index)]
        self._touch(everybody["author"][everybody["commit"] > 0])

    def some_scores(self, most: int = 50_000) -> Floats:
        """Of the first citizens to be seen, who keep their places; NaN for thin evidence."""
        rows = self._rows[: min(len(self._index), most)]
        terms = rows["terms"] * (rows["terms"] >= self._store.facts["min_terms"])
        return text_scores(self._model, terms, rows["weight"], rows["posts"])[0]

    def _standing(self, posts: pa.Table, sums: Ints) -> Standing:
        """From a row of sums for each post, as `_evidence` lays them out."""
        (count, terms, weight), profiles = sums.T[: len(TEXT_SUMS)], sums[:, len(TEXT_SUMS) :]
        terms = terms * (numbers(posts["author"]) != NO_ONE)
        axes = self._profiles.standing(profiles) if self._profiles else None
        return Standing(count, terms, *text_scores(self._model, terms, weight, count), axes)

    def _evidence(self, posts: pa.Table) -> Ints:
        """What each post adds to its author's `TEXT_SUMS`, and then to their profile."""
        profiles = [self._profiles.unpacked(posts["profile"])] if self._profiles else []
        text = (numbers(posts[name]) for name in TEXT_SUMS[1:])
        return np.column_stack([np.ones(len(posts), np.int64), *text, *profiles])

    def _add(self, rows: Indices, evidence: Ints) -> Ints:
        """Returns each author's sums just after each row of evidence, which it uses up."""
        _accumulate(self._rows, rows, evidence)
        if self._profiles:
            self._profiles.add(rows, evidence[:, len(TEXT_SUMS) :])
        return evidence

    def follow(self, notices: pa.Table, times: pa.Array) -> None:
        if self._links:
            self._links.add_follows(notices, times)

    def write_links(self) -> None:
        if self._links:
            self._links.write()

    def take_out(self, removals: Removals, posts: list[pa.Table]) -> None:
        """Undo these deleted or edited posts, and all that is left of people who go for good."""
        if self._links:
            self._links.take_out(removals)
        for rows in posts:
            self._subtract(rows)
        if removals.accounts:
            self._empty(removals.people)

    def expire(self, posts: pa.Table, before: str, earliest: str) -> None:
        """Undo these expired posts, and the links that are as old."""
        self._subtract(posts)
        if self._links:
            self._links.expire(before, earliest)

    def _subtract(self, posts: pa.Table) -> None:
        """Take posts out again. Politicians' posts among them are passed over."""
        posts = posts.filter(numbers(posts["politician"]) == NOBODY)
        rows, evidence = self._touch(numbers(posts["author"])), -self._evidence(posts)
        if self._rescored:
            passed = numbers(posts["serial"]) < self._frontier
            self._rescored.add(rows[passed], evidence[passed])
        self._add(rows, evidence)

    def _empty(self, authors: Keys) -> None:
        rows = self._touch(authors[self._index.find(authors) >= 0])
        for name in SUMS:
            self._rows[name][rows] = 0
        if self._profiles:
            self._profiles.put(rows, 0)

    def write(self) -> None:
        """Log the citizens who changed, and erase those of whom nothing is left."""
        if self._links and (sums := self._links.recount()):
            rows = self._touch(numbers(sums["author"]), sums["name"])
            for name in ("links", "link_sum"):
                self._rows[name][rows] = numbers(sums[name])
        if not self._changed:
            return
        personal, commit = self._store.personal, self._store.commit
        rows = np.concatenate(self._changed + self._compact())
        citizens = self._rows.take(rows)
        present = (citizens["posts"] > 0) | (citizens["links"] > 0)
        present &= citizens["author"] != NO_ONE
        self._rows["commit"][rows], self._rows["changed"][rows] = present * commit, 0
        if self._new_names:
            append(personal, "names", pa.concat_tables(self._new_names))
        if not present.all():
            for table in ("citizens", "names"):
                statement = f"DELETE FROM internal.{table} WHERE author IN (FROM gone)"
                run(personal, statement, gone={"author": citizens["author"][~present]})
            citizens, rows = citizens[present], rows[present]
        if commit in self._logged:  # expiry has changed citizens that this commit already logged
            again = (
                f"DELETE FROM internal.citizens WHERE commit = {commit} AND author IN (FROM again)"
            )
            run(personal, again, again={"author": citizens["author"].copy()})
        append(personal, "citizens", stamped(self._scored(citizens, rows), commit))
        self._logged[commit] += len(citizens)
        self._changed, self._new_names = [], []

    def _load(self) -> None:
        reader = self._store.personal.sql(
            f"SELECT author, commit, profile, {', '.join(SUMS)} FROM internal.citizens"
        ).to_arrow_reader(500_000)
        for logged in reader:
            rows = self._number(numbers(logged["author"]))
            commits = numbers(logged["commit"])
            np.maximum.at(self._rows["commit"], rows, commits)
            latest = self._rows["commit"][rows] == commits
            for name in ("author", *SUMS):
                self._rows[name][rows[latest]] = numbers(logged[name])[latest]
            if self._profiles:
                profiles = self._profiles.unpacked(logged["profile"].filter(latest))
                self._profiles.put(rows[latest], profiles)
            distinct, counts = np.unique(commits, return_counts=True)
            self._logged.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))

    def _number(self, authors: Keys) -> Indices:
        rows = self._index.add(authors)
        if len(self._index) > len(self._rows):  # in place: a copy would double the peak memory
            self._rows.resize(len(self._index) * 9 // 8, refcheck=False)
        return rows

    def _touch(self, authors: Keys, names: pa.ChunkedArray | None = None) -> Indices:
        rows = self._number(authors)
        first = np.empty(len(rows), np.int64)
        first = first[: _mark_changed(self._rows, rows, authors.copy(), first)]
        self._changed.append(rows[first])
        if names is not None and names.null_count < len(names):
            new = first[self._rows["commit"][rows[first]] == 0]
            self._new_names.append(pa.table({"author": authors[new], "name": names.take(new)}))
        return rows

    def _compact(self) -> list[Indices]:
        """Drop a long log's oldest commits. Returns the citizens who must be written again."""
        if self._logged.total() <= ROWS_PER_CITIZEN * len(self._index) + SPARE_ROWS:
            return []
        dropped = last = 0
        for last in sorted(self._logged):
            dropped += self._logged.pop(last)
            if dropped >= DROPPED_PER_COMMIT:
                break
        oldest = f"DELETE FROM internal.citizens WHERE commit <= {last} RETURNING author, commit"
        gone = run(self._store.personal, oldest)
        rows = self._index.find(numbers(gone["author"]))
        return [rows[: _keep_latest(self._rows, rows, numbers(gone["commit"]).copy())]]

    def _scored(self, citizens: Array, rows: Indices) -> pa.Table:
        columns = {name: np.ascontiguousarray(citizens[name]) for name in ("author", *SUMS)}
        text = text_scores(self._model, columns["terms"], columns["weight"], columns["posts"])
        scores = {"ideology": text[0], "se": text[1]}
        if self._model and self._model.network:
            network = self._model.network.score(columns["links"], columns["link_sum"])
            scores["network"], scores["network_se"] = network
            scores["blend"], scores["blend_se"] = self._model.blend(*text, *network)
        further = self._profiles.columns(rows) if self._profiles else {}
        return pa.table(columns | {name: nullable(x) for name, x in scores.items()} | further)


def _columns(spectrum: Spectrum | None) -> object:
    """What a profile's sums stand for."""
    return spectrum and (
        spectrum.width,
        spectrum.party_names,
        [axis.name for axis in spectrum.axes],
    )


def text_scores(
    model: Model | None, terms: Array, weight: Array, posts: Array
) -> tuple[Floats, Floats]:
    if model and model.lexicon:
        return model.lexicon.score(terms, weight, posts)
    return np.full(len(terms), np.nan), np.full(len(terms), np.nan)


@bare
def _mark_changed(citizens: Array, rows: Indices, authors: Keys, first: Ints) -> int:
    found = 0
    for place in range(len(rows)):
        prefetch(citizens, rows[min(place + AHEAD, len(rows) - 1)])
        citizen = citizens[rows[place]]
        first[found] = place
        found += 1 - citizen["changed"]
        citizen["changed"], citizen["author"] = 1, authors[place]
    return found


@bare
def _accumulate(citizens: Array, rows: Indices, sums: Ints) -> None:
    """Add each row of `sums` to its citizen, and leave the running total in its place."""
    for place in range(len(rows)):
        prefetch(citizens, rows[min(place + AHEAD, len(rows) - 1)])
        citizen = citizens[rows[place]]
        sums[place, 0] = citizen["posts"] = citizen["posts"] + sums[place, 0]
        sums[place, 1] = citizen["terms"] = citizen["terms"] + sums[place, 1]
        sums[place, 2] = citizen["weight"] = citizen["weight"] + sums[place, 2]


@bare
def _keep_latest(citizens: Array, rows: Indices, commits: Indices) -> int:
    """In place, keep the citizens whose last row was of these commits and who have not changed."""
    kept = 0
    for place in range(len(rows)):
        prefetch(citizens, rows[min(place + AHEAD, len(rows) - 1)])
        citizen = citizens[rows[place]]
        rows[kept] = rows[place]
        kept += (citizen["commit"] == commits[place]) & (citizen["changed"] == 0)
    return kept
