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
from .profiles import ProfileSums, forget_profiles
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
PROFILES_AT_ONCE = 1_000_000
AHEAD = 16  # citizens, for the processor to fetch their rows

_LATER = """
    SELECT author, count(*) AS posts, sum(terms)::BIGINT AS terms, sum(weight)::BIGINT AS weight
    FROM internal.posts
    WHERE serial > {serial:d} AND politician < 0 AND author IN (FROM wanted)
    GROUP BY author
"""
_PROFILES = """
    SELECT author, profile FROM internal.posts
    WHERE serial >= {first:d} AND serial < {end:d} AND politician < 0 AND author IN (FROM wanted)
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
        self._load()

    def add(self, posts: pa.Table) -> Standing:
        """Count these citizens' posts."""
        if self._links:
            self._links.add_reposts(posts)
        return self._standing(self._touch(numbers(posts["author"]), posts["name"]), posts)

    def rescore(self, old: pa.Table, new: pa.Table) -> Standing:
        """Count these posts anew, in order, with other evidence."""
        by_citizen = numbers(old["politician"]) == NOBODY
        rows = self._touch(numbers(old["author"])[by_citizen])
        self._take_back(rows, old.filter(by_citizen))
        return self._standing(rows, new.filter(by_citizen), old["serial"][-1].as_py())

    def _after(self, serial: int, rows: Indices) -> Ints:
        """These citizens' sums over their later posts, which are no part of where they stood."""
        authors = self._rows["author"][rows]
        later = run(self._store.personal, _LATER.format(serial=serial), wanted={"author": authors})
        sums = np.zeros((len(TEXT_SUMS), len(later) + 1), np.int64)  # the last is for no posts
        sums[:, :-1] = [numbers(later[name]) for name in TEXT_SUMS]
        (known := KeyTable()).add(numbers(later["author"]))
        return sums[:, known.find(authors)]

    def _profiles_after(self, serial: int, rows: Indices, spectrum: Spectrum) -> Ints:
        """The same for their profiles."""
        authors, known, sums = self._rows["author"][rows], KeyTable(), ProfileSums(spectrum)
        places = known.add(authors)
        for first in range(serial + 1, self._store.facts["posts"], PROFILES_AT_ONCE):
            statement = _PROFILES.format(first=first, end=first + PROFILES_AT_ONCE)
            later = run(self._store.personal, statement, wanted={"author": authors})
            sums.add(known.find(numbers(later["author"])), later["profile"], 1)
        return sums.of(places)

    def convert_sealed(self, converted: Callable[[Ints, Ints], Ints]) -> None:
        """Give a new weight, from its terms and weight, to the part of each sum that has no rows.

        Only under `--identities none` do posts leave their rows and stay in the sums.
        """
        if not self._store.keeps_people:
            rows = self._touch(self._rows["author"][: len(self._index)].copy())
            _, terms, weight = self._after(-1, rows)
            terms, weight = self._rows["terms"][rows] - terms, self._rows["weight"][rows] - weight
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

    def _standing(self, rows: Indices, posts: pa.Table, last: int | None = None) -> Standing:
        """`last` is the serial at which these posts end, if later ones have been counted."""
        sums = self._accumulate(rows, posts, 1)
        count, terms, weight = sums if last is None else sums - self._after(last, rows)
        terms[numbers(posts["author"]) == NO_ONE] = 0
        axes = None
        if profiles := self._profiles:
            so_far = profiles.add(rows, posts["profile"], 1)
            if last is not None and profiles.spectrum.axes:
                so_far -= self._profiles_after(last, rows, profiles.spectrum)
            axes = profiles.standing(so_far)
        return Standing(count, terms, *text_scores(self._model, terms, weight, count), axes)

    def _take_back(self, rows: Indices, posts: pa.Table) -> None:
        self._accumulate(rows, posts, -1)
        if self._profiles:
            self._profiles.add(rows, posts["profile"], -1)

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
        self._take_back(self._touch(numbers(posts["author"])), posts)

    def _empty(self, authors: Keys) -> None:
        rows = self._touch(authors[self._index.find(authors) >= 0])
        for name in SUMS:
            self._rows[name][rows] = 0
        if self._profiles:
            self._profiles.put(rows, pa.nulls(len(rows), pa.binary()))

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
                self._profiles.put(rows[latest], logged["profile"].filter(latest))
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

    def _accumulate(self, rows: Indices, posts: pa.Table, sign: int) -> Ints:
        sums = np.ones((len(TEXT_SUMS), len(rows)), np.int64)
        sums[1:] = [numbers(posts[name]) for name in TEXT_SUMS[1:]]
        _accumulate(self._rows, rows, sign, sums)
        return sums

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
def _accumulate(citizens: Array, rows: Indices, sign: int, sums: Ints) -> None:
    """Add each column of `sums` to its citizen, and leave the running total in its place."""
    for place in range(len(rows)):
        citizen = citizens[rows[place]]
        sums[0, place] = citizen["posts"] = citizen["posts"] + sign * sums[0, place]
        sums[1, place] = citizen["terms"] = citizen["terms"] + sign * sums[1, place]
        sums[2, place] = citizen["weight"] = citizen["weight"] + sign * sums[2, place]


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
