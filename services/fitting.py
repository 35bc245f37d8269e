"""Fit a model from files or tables."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..models.accounts import account_keys
from ..models.ideology.axes_fit import Guide, fit_dimensions, fit_parties
from ..models.ideology.counting import Corpus
from ..models.ideology.lexicon import Lexicon
from ..models.ideology.network import Network, NetworkAxis
from ..models.ideology.network_fit import DIMENSIONS, fit_network, link_table
from ..models.ideology.order import Order, party_positions
from ..models.ideology.roster import Roster
from ..models.ideology.summary import contradictions
from ..models.ideology.text_fit import fit_text
from ..models.ideology.usage import Usage
from ..models.model import Model
from ..models.text import Analyzer
from ..models.topics import fit_topics
from ..schemas.arrays import Array, Floats
from ..schemas.errors import FitError, SettingsError
from ..schemas.settings import Settings
from .destinations import check_destination, check_model_destination, check_page_ending
from .fit_inputs import given, read_corpus, read_follows, read_roster, read_seeds

log = logging.getLogger(__name__)

# Columns of the tables in which an axis gets its own.
TAKEN_NAMES = re.compile(
    r"author|name|handle|party|posts|terms|links|counted|ideology|left_out|start|end|change|p|"
    r"edition|key|axes|(closest_party|party|se|blend|network)(_.*)?|.*_(se|network)",
    re.IGNORECASE,
)


def fit(
    posts: Any,
    politicians: Any,
    order: Order | None = None,
    *,
    axes: Mapping[str, Order] | None = None,
    poles: Mapping[str, str | Sequence[str]] | None = None,
    dimensions: int = 1,
    seeds: Any = None,
    follows: Any = None,
    accounts: Any = None,
    language: str | None = None,
    method: str | None = None,
    settings: Settings | None = None,
    out: Path | str | None = None,
    report: Path | str | None = None,
) -> Model:
    """Learn a model, and save it if `out` is given. Each input is a path or a table in memory.

    Args:
        posts: The politicians' posts, or `None` to fit from follows alone.
        politicians: `author, party`, and optionally `name` and `handle`.
        order: Parties from left to right: `"D,R"`, a list, or a mapping to positions. The
            paper's method needs none.
        axes: Further axes by name, each with its order of the parties.
        poles: What to call the two ends of an axis; by default, the parties there.
        dimensions: How many axes the paper's method finds, unguided.
        seeds: `text, topic`; `None` for the starter seeds, and `"none"` for no known topics.
        follows: `follower, followed`.
        accounts: `handle, author`: further accounts of the same politicians.
        language: The posts' language, such as `"de"`, or several: `"en,fr"`.
        method: `"guided"` or `"paper"`.
        report: Where to write the fit report, a self-contained HTML page.
    """
    settings = (settings or Settings()).updated(
        text={"language": language}, ideology={"method": method}
    )
    if not given(posts) and follows is None:
        raise SettingsError("There is nothing to fit. Give politicians' posts, --follows, or both.")
    inputs = (posts, politicians, seeds, follows, accounts)
    check_model_destination(out, *inputs)
    check_destination(report, out, *inputs)
    check_page_ending(report)
    _check_axes(order, axes or {}, poles or {}, dimensions, settings.ideology.method)
    roster, names = read_roster(politicians, accounts, order, settings)
    guides = {name: _guide(name, axes[name], poles or {}, roster) for name in axes} if axes else {}
    unguided = [f"axis{number + 1}" for number in range(1, dimensions)]
    model = _fitted(posts, roster, names, seeds, follows, guides, unguided, settings)
    for warning in contradictions(model.roster):
        log.warning(warning)
    if out is not None:
        model.save(out)
    if report is not None:
        from .reporting.model_pages import write_fit_page

        write_fit_page(model, settings.ideology, Path(report))
    return model


def _check_axes(
    order: Order | None,
    axes: Mapping[str, Order],
    poles: Mapping[str, object],
    dimensions: int,
    method: str,
) -> None:
    if method == "paper" and axes:
        raise SettingsError("--method paper is unguided. Give --dimensions in place of --axis.")
    if method != "paper" and dimensions != 1:
        raise SettingsError("--dimensions needs --method paper. To guide an axis, give --axis.")
    if method != "paper" and order is None:
        raise SettingsError("Give --order, the parties from left to right, or --method paper.")
    if not 1 <= dimensions <= DIMENSIONS:
        raise SettingsError(f"--dimensions is from 1 to {DIMENSIONS}.")
    for name in axes:
        if not re.fullmatch(r"[^\W\d_]\w{0,39}", name) or TAKEN_NAMES.fullmatch(name):
            raise SettingsError(
                f"An axis cannot be called {name!r}. Its name becomes a column, so use letters, "
                "digits and _, as in `economy`, and not the name of another column."
            )
    if len({name.casefold() for name in axes}) < len(axes):
        raise SettingsError("Two axes have one name. Give each its own.")
    if unknown := poles.keys() - axes.keys():
        raise SettingsError(f"--poles names {min(unknown)!r}, which no --axis does.")


def _guide(
    name: str, order: Order, poles: Mapping[str, str | Sequence[str]], roster: Roster
) -> Guide:
    parties = sorted({party for party in roster.party if party})
    positions = party_positions(order, parties, f"--axis {name}")
    if missing := positions.keys() - roster.order.keys():
        raise SettingsError(f"--axis {name} has {min(missing)!r}, so --order needs it too.")
    ranked = sorted(positions, key=positions.__getitem__)
    given = poles.get(name, (ranked[0], ranked[-1]))
    ends = [end.strip() for end in (given.split(",") if isinstance(given, str) else given)]
    if len(ends) != 2 or not all(ends) or ends[0] == ends[1]:
        raise SettingsError(f"Give --poles two names, as in {name}:federalist,sovereigntist.")
    return Guide(positions, (ends[0], ends[1]))


def _fitted(
    posts: Any,
    roster: Roster,
    names: list[str],
    seeds: Any,
    follows: Any,
    guides: Mapping[str, Guide],
    unguided: list[str],
    settings: Settings,
) -> Model:
    analyzer, method = Analyzer(settings.text), settings.ideology.method
    answers, labels = read_seeds(seeds, analyzer.settings.language, settings)
    network = lexicon = usage = spectrum = tokens = None
    further: list[NetworkAxis] = []
    if given(posts):
        corpus, roster = read_corpus(posts, roster, analyzer, settings)
        tokens = corpus.tokens
        lexicon, usage, roster = _fit_words(corpus, roster, settings)
        if usage:
            spectrum = fit_parties(corpus, lexicon, usage, roster, guides)
        elif unguided:
            spectrum = fit_dimensions(corpus, lexicon, roster, unguided)
        roster = _with_order(roster, roster.ideology)
    if follows is not None:
        network, roster, further = _fit_follows(follows, roster, guides, unguided, settings)
        roster = _with_order(roster, roster.network)
    topics = fit_topics(answers, labels, tokens, analyzer, names, settings.topics, method)
    parts = lexicon, network, topics, settings.ideology.network_share, method, usage, spectrum
    return Model(analyzer.settings, roster, *parts, tuple(further))


def _with_order(roster: Roster, positions: Floats) -> Roster:
    """If none was given, the parties stand where their members were found."""
    if roster.order:
        return roster
    everyone = dict.fromkeys(sorted(filter(None, roster.party)), 0.0)
    found = replace(roster, order=everyone).medians(positions)
    if len(found) < 2:
        raise FitError("Politicians of at most one party were placed. Give those of two or more.")
    log.warning("No --order was given, so which end of the axis is called left is arbitrary.")
    return replace(roster, order=found)


def _fit_words(
    corpus: Corpus, roster: Roster, settings: Settings
) -> tuple[Lexicon, Usage | None, Roster]:
    fit = fit_text(corpus, _parties(roster), roster.party_position, settings.ideology)
    return (
        fit.lexicon,
        fit.usage,
        replace(
            roster,
            ideology=fit.ideology,
            se=fit.se,
            left_out=fit.left_out,
            guides=fit.guides,
            posts=corpus.sums(),
            hidden_parties=fit.hidden_parties,
        ),
    )


def _fit_follows(
    follows: Any,
    roster: Roster,
    guides: Mapping[str, Guide],
    unguided: list[str],
    settings: Settings,
) -> tuple[Network, Roster, list[NetworkAxis]]:
    followers, followed = read_follows(follows, roster, settings)
    distinct, numbers = np.unique(account_keys(followers), return_inverse=True)
    links = link_table(numbers, followed, (len(distinct), len(roster)))
    fit = fit_network(links, _parties(roster), roster.party_position, settings.ideology)

    # A politician whom no one follows is placed as a citizen is, by whom they follow.
    own = roster.find(followers)
    own_links = link_table(own[own >= 0], followed[own >= 0], (len(roster), len(roster)))
    _, *as_citizens = fit.network.place(own_links)
    positions, se = np.where(fit.network.placed, [fit.positions, fit.se], as_citizens)

    # A further axis may well be one that follows do not show, and that is no fault.
    lenient, further = settings.ideology.model_copy(update={"min_agreement": 0}), []
    for rank, name in enumerate([*guides, *unguided], 1):
        order = guides[name].order if name in guides else roster.order
        parties = replace(roster, order=dict(order)).party_position
        found = fit_network(links, _parties(roster), parties, lenient, rank)
        further.append(NetworkAxis(name, found.network, found.positions))
    return fit.network, replace(roster, network=positions, network_se=se), further


def _parties(roster: Roster) -> Array:
    return np.array([name or "" for name in roster.party])
