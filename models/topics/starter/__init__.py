"""Seeds for common policy areas, used when none are given.

They read like answers to "What is the most important problem facing the country?", but no person
gave them: a language model wrote them. Their counts say nothing about public opinion.
"""

from importlib.resources import files
from typing import NamedTuple


class _Area(NamedTuple):
    label: str
    covers: list[str]  # English areas, the closest first
    answers: list[str]


def starter_seeds(language: str) -> tuple[list[str], list[str]] | None:
    """The answers and their topics in `en`, `de`, `fr` or `es`; `None` for any other language.

    Several languages, as in `en,fr`, share the topics of the first that has any.

    >>> texts, labels = starter_seeds("en,fr")
    >>> labels[texts.index("les médecins")]
    'Health'
    """
    listings = [areas for code in language.split(",") if (areas := _read(code))]
    if not listings:
        return None
    names = {english: area.label for area in listings[0] for english in area.covers}
    names.setdefault("Europe", names["Foreign policy"])  # not every language sets it apart
    texts, labels = [], []
    for areas in listings:
        for area in areas:
            label = area.label if areas is listings[0] else names[area.covers[0]]
            texts += area.answers
            labels += [label] * len(area.answers)
    return texts, labels


def _read(language: str) -> list[_Area]:
    listing = files(__package__) / f"{language}.txt"
    areas: list[_Area] = []
    for line in listing.read_text("utf-8").splitlines() if listing.is_file() else ():
        if line.startswith("["):
            label, _, covers = line.strip("[]").partition(" = ")
            areas.append(_Area(label, (covers or label).split(", "), []))
        elif line and not line.startswith("#"):
            areas[-1].answers.extend(answer.strip() for answer in line.split("|"))
    return areas
