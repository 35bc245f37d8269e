"""Seeds for common policy areas, used when none are given.

They read like answers to "What is the most important problem facing the country?", but no person
gave them: a language model wrote them. Their counts say nothing about public opinion.
"""

from importlib.resources import files


def starter_seeds(language: str) -> tuple[list[str], list[str]] | None:
    """The answers and their topics in `en`, `de` or `fr`; `None` for any other language.

    >>> texts, labels = starter_seeds("en")
    >>> "Health" in labels
    True
    """
    listing = files(__package__) / f"{language}.txt"
    if not listing.is_file():
        return None
    texts, labels, label = [], [], ""
    for line in listing.read_text("utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            answers = [answer.strip() for answer in line.split("|")]
            texts += answers
            labels += [label] * len(answers)
    return texts, labels
