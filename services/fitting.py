"""Fit a model from files or tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..models.accounts import account_keys
from ..models.ideology.counting import Corpus
from ..models.ideology.lexicon import Lexicon
from ..models.ideology.network import Network
from ..models.ideology.network_fit import fit_network, link_table
from ..models.ideology.order import Order
from ..models.ideology.roster import Roster
from ..models.ideology.text_fit import fit_text
from ..models.ideology.usage import Usage
from ..models.model import Model
from ..models.text import Analyzer
from ..models.topics import fit_topics
from ..schemas.arrays import Array
from ..schemas.errors import SettingsError
from ..schemas.settings import Settings
from .destinations import check_destination, check_model_destination, check_page_ending
from .fit_inputs import given, read_corpus, read_follows, read_roster, read_seeds


def fit(
    posts: Any,
    politicians: Any,
    order: Order,
    *,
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
        order: Parties from left to right: `"D,R"`, a list, or a mapping to positions.
        seeds: `text, topic`; `None` for the starter seeds, and `"none"` for no known topics.
        follows: `follower, followed`.
        accounts: `handle, author`: further accounts of the same politicians.
        language: The posts' language, such as `"de"`.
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
    model = _fitted(posts, politicians, order, seeds, follows, accounts, settings)
    if out is not None:
        model.save(out)
    if report is not None:
        from .reporting.model_pages import write_fit_page

        write_fit_page(model, Path(report))
    return model


def _fitted(
    posts: Any,
    politicians: Any,
    order: Order,
    seeds: Any,
    follows: Any,
    accounts: Any,
    settings: Settings,
) -> Model:
    analyzer, method = Analyzer(settings.text), settings.ideology.method
    roster, names = read_roster(politicians, accounts, order, settings)
    answers, labels = read_seeds(seeds, analyzer.settings.language, settings)
    network = lexicon = usage = tokens = None
    if follows is not None:
        network, roster = _fit_follows(follows, roster, settings)
    if given(posts):
        corpus = read_corpus(posts, roster, analyzer, settings)
        tokens = corpus.tokens
        lexicon, usage, roster = _fit_words(corpus, roster, settings)
    topics = fit_topics(answers, labels, tokens, analyzer, names, settings.topics, method)
    share = settings.ideology.network_share
    return Model(analyzer.settings, roster, lexicon, network, topics, share, method, usage)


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
        ),
    )


def _fit_follows(follows: Any, roster: Roster, settings: Settings) -> tuple[Network, Roster]:
    followers, followed = read_follows(follows, roster, settings)
    distinct, numbers = np.unique(account_keys(followers), return_inverse=True)
    links = link_table(numbers, followed, (len(distinct), len(roster)))
    fit = fit_network(links, _parties(roster), roster.party_position, settings.ideology)

    # A politician whom no one follows is placed as a citizen is, by whom they follow.
    own = roster.find(followers)
    own_links = link_table(own[own >= 0], followed[own >= 0], (len(roster), len(roster)))
    _, *as_citizens = fit.network.place(own_links)
    positions, se = np.where(fit.network.placed, [fit.positions, fit.se], as_citizens)
    return fit.network, replace(roster, network=positions, network_se=se)


def _parties(roster: Roster) -> Array:
    return np.array([name or "" for name in roster.party])
