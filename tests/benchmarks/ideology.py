"""Accuracy, calibration, speed and memory of the ideology models, with default settings.

python -m tests.benchmarks.ideology [citizens politicians germany network wordfish size]
"""

import functools
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
from hustings.models.ideology.counting import Corpus
from hustings.models.ideology.text_fit import fit_text
from hustings.models.ideology.wordfish import wordfish
from hustings.models.text import Analyzer
from hustings.schemas.settings.ideology import IdeologySettings
from hustings.services.fitting import fit
from hustings.services.validating import validate
from hustings.streaming.sources import read_posts
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

from tests.reference import REFERENCE

DATA = REFERENCE / "data"
US, GERMANY = DATA / "us2020", DATA / "de2021"
GERMAN_ORDER = ["Linke", "B90Grune", "SPD", "CDU", "FDP", "CSU", "AfD"]
FOLDS = 10


def show(measure, value):
    print(f"| {measure} | {value} |", flush=True)


def timed(action, rounds=1):
    """The action's result, and its least CPU time."""
    seconds = []
    for _ in range(rounds):
        start = time.process_time()
        result = action()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


@functools.cache
def posts(path):
    return read_posts(path).select(["id", "author", "created_at", "text"])


@functools.cache
def us_model(method="guided"):
    congress = posts(US / "congress.jsonl.gz")
    follows = US / "congress_follows.csv"
    return fit(congress, US / "politicians.csv", "D,R", follows=follows, method=method)


def nominate(positions):
    """Correlations with DW-NOMINATE of a series by author: overall, and within D and R."""
    people = pd.read_csv(US / "politicians.csv").merge(pd.read_csv(US / "congress_reference.csv"))
    people["x"] = people.author.map(positions)
    parts = (people, people[people.party == "D"], people[people.party == "R"])
    return [part.x.corr(part.nominate) for part in parts]


def citizens():
    public = posts(US / "public.jsonl.gz")
    authors, names = pd.factorize(public["author"].to_pandas())
    tokens = Analyzer().analyze(public["text"])
    labels = pd.read_csv(US / "citizen_labels.csv")
    rows, right = names.get_indexer(labels.author), (labels.party == "R").to_numpy()
    vocal = np.bincount(authors)[rows] >= 5
    for method in ("guided", "paper"):
        lexicon = us_model(method).lexicon
        scores = np.nan_to_num(lexicon.place(tokens, authors, len(names))[1])[rows]
        sign = ((scores[vocal & right] > 0).mean() + (scores[vocal & ~right] < 0).mean()) / 2
        auc = roc_auc_score(right[vocal], scores[vocal])
        show(f"{method}: AUC, {vocal.sum():,} citizens with 5+ posts", f"{auc:.3f}")
        show(f"{method}: AUC, all {len(rows):,}", f"{roc_auc_score(right, scores):.3f}")
        show(f"{method}: right sign, 5+ posts, mean of both sides", f"{sign:.1%}")

    lexicon = us_model().lexicon
    halves = 2 * authors + np.random.default_rng(0).integers(2, size=len(authors))
    _, scores, se = (a.reshape(-1, 2).T for a in lexicon.place(tokens, halves, 2 * len(names)))
    within = np.abs(scores[0] - scores[1]) < 1.96 * np.hypot(*se)
    for least in (2, 5, 10, 50):
        group = ~np.isnan(scores).any(axis=0) & (np.bincount(authors) >= least)
        measure = (
            f"Random halves agree within their 95% interval, {group.sum():,} with {least}+ posts"
        )
        show(measure, f"{within[group].mean():.1%}")

    analyzer = Analyzer()
    batches = [analyzer.analyze(public["text"][at:][:32_000]) for at in range(0, 320_000, 32_000)]
    _, seconds = timed(lambda: [lexicon.evidence(batch) for batch in batches], rounds=5)
    show("Finding and summing a post's terms", f"{seconds / 0.32:.2f} µs")


def refitted(table, politicians, order, folds, language="en"):
    """Each politician as a citizen of a whole new fit that has not read them or their party."""
    found = []
    for fold in np.unique(folds):
        unseen = politicians.author[folds == fold]
        theirs = table["author"].to_pandas().isin(unseen).to_numpy()
        others = politicians[folds != fold]
        model = fit(table.filter(~theirs), others, order, seeds="none", language=language)
        own = table.filter(theirs)
        authors = pd.Index(unseen).get_indexer(own["author"].to_pandas())
        tokens = Analyzer(model.text).analyze(own["text"])
        _, positions, _ = model.lexicon.place(tokens, authors, len(unseen))
        closest = [model.roster.closest_party(position) for position in positions]
        found.append(pd.DataFrame({"x": positions, "closest": closest}, unseen))
    return pd.concat(found)


def politicians():
    listed = pd.read_csv(US / "politicians.csv")
    folds = np.random.default_rng(0).permutation(len(listed)) % FOLDS
    overall, left, right = nominate(
        refitted(posts(US / "congress.jsonl.gz"), listed, "D,R", folds).x
    )
    show(f"Left-out politicians ({FOLDS} refits): r with DW-NOMINATE", f"{overall:.3f}")
    within = f"{(left + right) / 2:.3f} (D {left:.3f}, R {right:.3f})"
    show("The same, within parties", within)
    roster = us_model("paper").roster
    r, _, _ = nominate(dict(zip(roster.authors, roster.ideology, strict=True)))
    show("paper: r with DW-NOMINATE", f"{r:.3f}")


def germany():
    listed = pd.read_csv(GERMANY / "politicians.csv")
    table = posts(GERMANY / "posts.jsonl.gz")
    found = refitted(table, listed, GERMAN_ORDER, np.arange(len(listed)), "de").loc[listed.author]
    right = listed.party.isin(GERMAN_ORDER[3:]).to_numpy()
    for measure, agrees in (
        ("on their own side of zero", (found.x > 0) == right),
        ("closest to a party of their own side", found.closest.isin(GERMAN_ORDER[3:]) == right),
    ):
        value = f"{agrees.mean():.1%} ({agrees.sum()} of {len(agrees)})"
        show(f"German accounts, each left out: {measure}", value)


def network():
    folder = DATA / "us2012"
    model = fit(None, folder / "politicians.csv", "D,R", follows=folder / "follows.csv.gz")
    (row,) = validate(model, folder / "reference.csv").rows
    show(f"Network: r with Barberá's {row.people} positions", f"{row.r:.3f}")

    result = validate(us_model(), US / "congress_reference.csv", column="nominate")
    table = result.blended_model().politicians_table().to_pandas().set_index("author")
    table = table[table.network.notna()]
    share = result.blend.network_share
    columns = {"left_out": "text (left out)", "network": "network"}
    for column, name in columns.items():
        overall, left, right = nominate(table[column])
        measure = f"r with DW-NOMINATE, {table[column].count()} with follows: {name}"
        show(measure, f"{overall:.3f} (D {left:.3f}, R {right:.3f})")
    blend = result.rows[-1]
    show(
        f"The same, {blend.people} with both: blend, cross-validated λ = {share}", f"{blend.r:.3f}"
    )


def wordfish_alone():
    folder = DATA / "wordfish/irish_budget"
    counts = pd.read_csv(folder / "counts.csv", index_col=0, keep_default_na=False).T
    published = pd.read_csv(folder / "published_positions.csv", index_col=0).reference[counts.index]
    r = abs(np.corrcoef(wordfish(csr_array(counts.to_numpy())).positions, published)[0, 1])
    show("Wordfish: r with quanteda's Irish budget positions", f"{r:.5f}")

    model, congress = us_model("paper"), posts(US / "congress.jsonl.gz")
    authors = model.roster.find(congress["author"])
    corpus = Corpus(Analyzer().analyze(congress["text"]), authors, len(model.roster))
    matrix = corpus.count(model.lexicon.vocabulary)[1][model.roster.guides]
    result, seconds = timed(lambda: wordfish(matrix), rounds=3)
    measure = "Wordfish on the paper's matrix, {} × {:,}".format(*matrix.shape)
    show(measure, f"{seconds:.2f} s ({result.sweeps} sweeps)")


def size():
    us_model()  # compiles
    _, seconds = timed(lambda: fit([US / "congress.jsonl.gz"], US / "politicians.csv", "D,R"))
    show("The whole default fit, from the file", f"{seconds:.1f} s")

    # The same posts, also with each politician's dealt among ten. Terms need three users in both.
    roster, congress = us_model().roster, posts(US / "congress.jsonl.gz")
    tokens, authors = Analyzer().analyze(congress["text"]), roster.find(congress["author"])
    for parts in (1, 10):
        dealt = authors * parts + np.random.default_rng(0).integers(parts, size=len(authors))
        corpus = Corpus(tokens, dealt, len(roster) * parts)
        parties = np.repeat(roster.party, parts), np.repeat(roster.party_position, parts)
        tracemalloc.start()
        result = fit_text(corpus, *parties, IdeologySettings(min_politician_share=0.005 / parts))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        counts = corpus.count(result.lexicon.vocabulary)[1][result.guides]
        measure = "Peak memory of the lexicon's fit, {:,} × {:,}".format(*counts.shape)
        dense = 8e-6 * counts.shape[0] * counts.shape[1]
        value = f"{peak / 1e6:.0f} MB; one dense table is {dense:,.0f} MB"
        show(f"{measure}, {counts.nnz / 1e6:.1f} million non-zero", value)


PARTS = {
    "citizens": citizens,
    "politicians": politicians,
    "germany": germany,
    "network": network,
    "wordfish": wordfish_alone,
    "size": size,
}

if __name__ == "__main__":
    print("| Measure | Result |\n|---|---|")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
