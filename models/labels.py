"""Names that people type into a column again and again, such as parties and topics."""

import unicodedata
from collections import Counter
from collections.abc import Sequence


def label_key(label: str) -> str:
    """The same for spellings that differ only in case, Unicode form, blanks or a full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def spelt_alike(labels: Sequence[str]) -> list[str]:
    """Each label in its commonest spelling.

    >>> spelt_alike(["health.", "Health", "Tax", "Health"])
    ['Health', 'Health', 'Tax', 'Health']
    """
    usual: dict[str, str] = {}
    chosen = {
        label: usual.setdefault(label_key(label), label)
        for label, _ in Counter(labels).most_common()
    }
    return [chosen[label] for label in labels]
