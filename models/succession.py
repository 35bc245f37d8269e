"""A new model for a run that has begun."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..schemas.arrays import Array
from ..schemas.errors import ModelError
from .ideology.network import Network
from .ideology.roster import POSITIONS, Roster
from .model import Model


def successor(old: Model, new: Model) -> Model:
    """The new model, in which the old one's politicians keep their numbers.

    One whom it does not list keeps a place too, but with no account, party or position.
    """
    _check(old, new)
    found = new.roster.find(pa.array(old.roster.authors, pa.string()))
    places = np.full(len(found), -1)
    _, firsts = np.unique(found, return_index=True)  # two old entries may now be one person
    places[firsts] = found[firsts]
    places = np.append(places, np.setdiff1d(np.arange(len(new.roster)), found))

    def moved(values: Array, missing: Any = np.nan) -> Array:
        blank = np.full((1, *values.shape[1:]), missing, values.dtype)
        taken: Array = np.concatenate((values, blank))[places]
        return taken

    def linked(network: Network) -> Network:
        return replace(network, weights=moved(network.weights, 0), placed=moved(network.placed, 0))

    parts: dict[str, Any] = {"roster": _roster(old.roster, new.roster, places, moved)}
    if new.network:
        parts["network"] = linked(new.network)
    parts["network_axes"] = tuple(
        replace(axis, network=linked(axis.network), positions=moved(axis.positions))
        for axis in new.network_axes
    )
    if usage := new.usage:
        said = [*np.split(usage.terms, usage.offsets[1:-1]), usage.terms[:0]]
        offsets = np.append(0, moved(np.diff(usage.offsets), 0).cumsum())
        terms = np.concatenate([said[place] for place in places])
        parts["usage"] = replace(usage, offsets=offsets, terms=terms)
    if spectrum := new.spectrum:
        axes = tuple(
            replace(axis, left_out=moved(axis.left_out), left_out_se=moved(axis.left_out_se))
            for axis in spectrum.axes
        )
        odds = spectrum.parties
        odds = odds and replace(odds, left_out=moved(odds.left_out))
        parts["spectrum"] = replace(spectrum, axes=axes, parties=odds)
    return replace(new, **parts)


def _check(old: Model, new: Model) -> None:
    differences = {
        "reads text in another way": old.text_fingerprint != new.text_fingerprint,
        "was fitted by another --method": old.method != new.method,
        "was fitted without posts": old.lexicon and not new.lexicon,
        "was fitted without --follows": old.network and not new.network,
    }
    for difference, found in differences.items():
        if found:
            raise ModelError(
                f"This model {difference}, unlike the database's. Fit it as that one was, or run "
                "it into another --db."
            )


def _roster(old: Roster, new: Roster, places: Array, moved: Any) -> Roster:
    def listed(values: list[Any] | None) -> Any:
        return values and [values[place] if place >= 0 else None for place in places]

    numbers = np.empty(len(new), np.int32)
    numbers[places[places >= 0]] = np.flatnonzero(places >= 0)
    return replace(
        new,
        authors=[name or old.authors[at] for at, name in enumerate(listed(new.authors))],
        party=listed(new.party),
        names=listed(new.names),
        handles=listed(new.handles),
        owners=numbers[new.owners],
        posts=moved(new.posts, 0),
        guides=moved(new.guides, False),
        **{name: moved(getattr(new, name)) for name in POSITIONS},
    )
