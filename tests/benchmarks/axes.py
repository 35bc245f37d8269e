"""Accuracy of further axes, party estimates, zero and languages, with default settings.

python -m tests.benchmarks.axes [parties zero france foreign bilingual change]
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hustings.models.text import Analyzer
from hustings.services import author_scores, fit, query, run
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score

from tests.benchmarks.ideology import DATA, GERMAN_ORDER, GERMANY, US, posts, show

BUNDESTAG = DATA / "bundestag"
ORDER = ["LINKE", "GRÜNE", "SPD", "CDU", "FDP", "CSU", "AfD"]
SPLITS = 6


def frame(path):
    return posts(path).to_pandas()


def halves(listed, seed):
    """Half of each party, at random."""
    ranks = listed.sample(frac=1, random_state=seed).groupby("party").cumcount()
    return (ranks.sort_index() + seed) % 2 == 0


def placed(model, table):
    authors, names = pd.factorize(table.author)
    tokens = Analyzer(model.text).analyze(table.text.tolist())
    terms, positions, _ = model.lexicon.place(tokens, authors, len(names))
    return pd.Series(positions, names)[terms >= 15]


def spread(values, spec):
    return f"{np.mean(values):{spec}} ({min(values):{spec}} to {max(values):{spec}})"


def parties():
    table, listed = frame(BUNDESTAG / "posts.jsonl.gz"), pd.read_csv(BUNDESTAG / "politicians.csv")
    survey = pd.read_csv(BUNDESTAG / "ches2019.csv", index_col="party")
    party, union = listed.set_index("author").party, {"CSU": "CDU"}
    texts, found = table.groupby("author").text.agg(" ".join), []
    for seed in range(SPLITS):
        known = listed[halves(listed, seed)]
        read = table.author.isin(known.author)
        axes = {"economy": survey.lrecon.to_dict(), "culture": survey.galtan.to_dict()}
        order = survey.lrgen.sort_values().to_dict()
        model = fit(table[read], known, order, axes=axes, language="de", seeds="none")
        with tempfile.TemporaryDirectory() as folder:
            run(table[~read], db := Path(folder) / "db", model, identities="keep")
            people = query("FROM citizens", db).to_pandas().set_index("author")
            shares = query("FROM party_windows('36500 days')", db).to_pandas().set_index("party")
        truth = party[people.index]
        true_shares = truth.value_counts(normalize=True)[shares.index]
        errors = shares.share - true_shares
        row = {f"r, {name}": people[name].corr(truth.map(axes[name])) for name in axes}
        row["r, left and right"] = people.ideology.corr(truth.map(order))
        row["Party right"] = (people.closest_party.replace(union) == truth.replace(union)).mean()
        for name, options in {"": {}, ", sublinear": {"sublinear_tf": True, "min_df": 2}}.items():
            words = TfidfVectorizer(**options)
            ridge = RidgeClassifier().fit(
                words.fit_transform(texts[known.author]), known.party.replace(union)
            )
            row[f"The same, ridge on TF-IDF{name}"] = ridge.score(
                words.transform(texts[truth.index]), truth.replace(union)
            )
        row["Mean error of a party's share"] = (
            errors.rename(union).groupby(level=0).sum().abs().mean()
        )
        row["Largest error of a party's share"] = (
            errors.rename(union).groupby(level=0).sum().abs().max()
        )
        row["The same, with CDU and CSU apart"] = errors.abs().max()
        row["Intervals that hold the share"] = true_shares.between(
            shares.share_low, shares.share_high
        ).mean()
        found.append(row)
    for name, values in pd.DataFrame(found).items():
        show(name, spread(values, ".3f" if name.startswith("r,") else ".1%"))


def zero():
    """Each German set places the other's posts, twenty at a time; half are made to be right."""
    sets = {"bundestag": (BUNDESTAG, ORDER), "de2021": (GERMANY, GERMAN_ORDER)}
    for name, other in (("bundestag", "de2021"), ("de2021", "bundestag")):
        (folder, order), (other_folder, other_order) = sets[name], sets[other]
        table = frame(other_folder / "posts.jsonl.gz")
        party = table.author.map(
            pd.read_csv(other_folder / "politicians.csv", index_col="author").party
        )
        lots = table.author + "/" + (table.groupby("author").cumcount() // 20).astype(str)
        right, shares = party.isin(other_order[3:]).groupby(lots).first(), []
        for given in (order, {party: int(at >= 3) for at, party in enumerate(order)}):
            inputs = posts(folder / "posts.jsonl.gz"), folder / "politicians.csv"
            scores = placed(
                fit(*inputs, given, language="de", seeds="none"), table.assign(author=lots)
            )
            shares.append((scores > 0).groupby(right).mean().mean())
        show(
            f"Fitted on `{name}`: right of zero, singly and as two blocs",
            "{:.0%}, {:.0%}".format(*shares),
        )


def france():
    folder = DATA / "fr2019"
    left, right = ["LFI", "FDG", "EELV", "PS"], ["UDI", "LR", "FN"]
    order = [*left, "LRM", "MODEM", *right]
    model = fit(
        None, folder / "politicians.csv", order, follows=folder / "follows.csv.gz", seeds="none"
    )
    table = model.roster.table().to_pandas().merge(pd.read_csv(folder / "reference.csv"))
    sides = (
        (table.network[table.party.isin(left)] < 0),
        (table.network[table.party.isin(right)] > 0),
    )
    show(
        "`fr2019`: the left and the right on their own side",
        "{:.0%}, {:.0%}".format(*(s.mean() for s in sides)),
    )
    show("`fr2019`: r with the published positions", f"{table.network.corr(table.DCA1):.3f}")


def foreign():
    public, german = frame(US / "public.jsonl.gz"), frame(GERMANY / "posts.jsonl.gz")
    english = frame(DATA / "stance2020/posts.jsonl.gz").text
    for name, texts in {
        "`de2021`": german.text,
        "`stance2020`": english,
        "the first five words of `stance2020`": english.str.split().str[:5].str.join(" "),
        "`us2020/public`, some rightly": public.text,
    }.items():
        show(
            f"Taken for foreign under English: {name}",
            f"{Analyzer().analyze(texts.tolist()).foreign.mean():.2%}",
        )
    hour = public[public.created_at.dt.floor("h") == "2020-10-28 18:00Z"]
    added = german.sample(3000, random_state=0).assign(created_at=hour.created_at.iloc[0])
    added["author"] = [f"new{number // 3}" for number in range(3000)]
    model, shares = (
        fit(posts(US / "congress.jsonl.gz"), US / "politicians.csv", "D,R", seeds="none"),
        [],
    )
    for table in (hour, pd.concat([hour, added])):
        with tempfile.TemporaryDirectory() as folder:
            run(table, db := Path(folder) / "db", model)
            shares.append(query("SELECT right_share FROM windows('1 hour')", db)[0][0].as_py())
    show(
        f"`right_share` of an hour of {len(hour):,} posts, then with 3,000 German ones",
        "{:.1%}, {:.1%}".format(*shares),
    )


def bilingual():
    """Congress and the Bundestag as one parliament, in which most of the left writes English."""
    german, american = (pd.read_csv(folder / "politicians.csv") for folder in (BUNDESTAG, US))
    german["party"] = np.where(german.party.isin(ORDER[3:]), "R", "D")
    tables = {"de": frame(BUNDESTAG / "posts.jsonl.gz"), "en": frame(US / "congress.jsonl.gz")}
    known, unseen = {}, {}
    for language, listed, rare in (("de", german, "D"), ("en", american, "R")):
        listed = listed[listed.party.isin(["D", "R"])]
        half = halves(listed, 0)
        known[language] = listed[half & ((listed.party != rare) | (listed.index % 3 == 0))]
        unseen[language] = listed[~half].set_index("author").party == "R"
    everyone = pd.concat(known.values())[["author", "party"]]
    both = fit(pd.concat(tables.values()), everyone, "D,R", language="en,de", seeds="none")
    for language, table in tables.items():
        alone = fit(table, known[language], "D,R", language=language, seeds="none")
        table = table[table.author.isin(unseen[language].index)]
        lots = table.author + "/" + (table.groupby("author").cumcount() // 5).astype(str)
        right, figures = table.author.map(unseen[language]).groupby(lots).first(), []
        for model in (both, alone):
            scores = placed(model, table.assign(author=lots))
            figures += [
                roc_auc_score(right[scores.index], scores),
                (scores > 0).groupby(right).mean().mean(),
            ]
        show(
            f"`{language}`: AUC and share right of zero, bilingual and alone",
            "{:.3f}, {:.0%}; {:.3f}, {:.0%}".format(*figures),
        )


def change():
    table = frame(US / "congress.jsonl.gz")
    model = fit(table, US / "politicians.csv", "D,R", seeds="none")
    shuffled = table.assign(created_at=table.created_at.sample(frac=1, random_state=0).array)
    for name, dated in {"with their dates shuffled": shuffled, "as they are": table}.items():
        p = author_scores(dated, model, "2 weeks")["change_p"].drop_null().to_numpy()
        show(f"Congress's fortnights with `change_p` < 0.05, {name}", f"{(p < 0.05).mean():.1%}")


PARTS = {part.__name__: part for part in (parties, zero, france, foreign, bilingual, change)}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print("| Measure | Result |\n|---|---|")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
