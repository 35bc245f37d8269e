"""What each post's words say of its author, under a model and one edition of its lexicon."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from ..models.ideology.editions import Edition, columns_for
from ..models.ideology.terms import UNKNOWN, Vocabulary, add_up
from ..models.model import Model
from ..models.text import Tokens
from ..schemas.arrays import Array, numbers, packed, with_columns


class Weigher:
    """It never changes, so threads may share it. Without an edition it uses the model's lexicon."""

    def __init__(self, model: Model | None, edition: Edition | None = None) -> None:
        self.model, self.edition = model, edition

    def __call__(self, posts: pa.Table, tokens: Tokens) -> pa.Table:
        """Given their `politician` and `lot`, the posts with their evidence.

        That is `terms` and `weight`; `model_terms`, which no edition changes; and a `profile` if
        the model knows parties or further axes.
        """
        model = self.model
        if model and self.edition:
            vocabulary, held_out, in_model = self._both
            found = [*vocabulary.by_length(tokens)]
            folds = columns_for(model.roster, numbers(posts["politician"]), numbers(posts["lot"]))
            terms, weight = add_up(found, held_out, folds)
            model_terms, _ = add_up(found, in_model, np.zeros_like(folds))
        elif model and model.lexicon:
            terms, weight = model.lexicon.evidence(tokens)
            model_terms = terms
        else:
            model_terms = terms = weight = np.zeros(len(posts), np.int64)
        columns = {"terms": terms, "weight": weight, "model_terms": model_terms}
        if spectrum := model and model.with_edition(self.edition).spectrum:
            columns["profile"] = packed(spectrum.evidence(tokens))
        elif "profile" in posts.column_names:
            posts = posts.drop_columns("profile")
        return with_columns(posts, columns)

    @cached_property
    def _both(self) -> tuple[Vocabulary, Array, Array]:
        """The edition's terms and the model's, so that one search finds both; and their tables."""
        assert self.model and self.model.lexicon and self.edition
        own, new = self.model.lexicon, self.edition.lexicon
        dropped = own.keys[new.vocabulary.find(own.keys) < 0]
        vocabulary, held_out = new.vocabulary, self.edition.held_out
        if len(dropped):  # only a model that was itself an edition has such terms
            vocabulary = Vocabulary(np.append(new.keys, dropped), new.longest, new.once_per_post)
            held_out = np.pad(held_out, ((0, len(dropped)), (0, 0)), constant_values=UNKNOWN)
        in_model = np.where(own.vocabulary.find(vocabulary.keys) < 0, UNKNOWN, 0)
        return vocabulary, held_out, in_model.astype(np.int32)[:, None]
