"""Check a model's policy areas against a sample of posts that people have coded."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..models.labels import label_key, spelt_alike
from ..models.model import Model
from ..models.text import Analyzer
from ..models.topics import Assignments, SeededTopics, TopicTracker
from ..models.topics.checking import calibrated, fit_calibration
from ..models.topics.classifier import AreaClassifier
from ..models.topics.seeded import NO_AREA
from ..schemas.arrays import Array, Ints
from ..schemas.errors import InputError
from ..schemas.settings import Settings

FEWEST_TO_CALIBRATE = 100


@dataclass(frozen=True)
class AreaValidation:
    """`labels` are the model's areas, then `none`, then any topics that only the sample has."""

    model: Model
    topics: SeededTopics
    labels: list[str]
    truth: Ints  # per post: a place in `labels`
    given: Assignments  # with probabilities that are not yet calibrated
    uncoded: int

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.truth == self.given.topic))

    def table(self) -> pa.Table:
        """For all posts and for each area: how many were `coded` so, `given` it, and both."""
        counts = self._counts()
        sums = (counts.sum(axis=1), counts.sum(axis=0), counts.diagonal())
        shown = [row for row in np.argsort(-sums[0], kind="stable") if sums[0][row] + sums[1][row]]
        coded, given, right = (np.r_[each.sum(), each[shown]] for each in sums)
        return pa.table(
            {
                "area": ["all", *(self.labels[row] for row in shown)],
                "coded": coded,
                "given": given,
                "right": right,
                "precision": pa.array(right / given.clip(1), mask=given == 0),
                "recall": pa.array(right / coded.clip(1), mask=coded == 0),
            }
        )

    def confusions(self) -> pa.Table:
        """Each mistake, the commonest first."""
        counts, labels = self._counts(), np.array(self.labels)
        np.fill_diagonal(counts, 0)
        coded, given = np.nonzero(counts)
        columns = {"coded": labels[coded], "given": labels[given], "posts": counts[coded, given]}
        return pa.table(columns).sort_by([("posts", "descending")])

    @property
    def notes(self) -> list[str]:
        return list(self._notes())

    def calibrated_model(self) -> Model:
        """The model with probabilities fitted to the sample, and with shares corrected by it."""
        if self.topics.method == "paper":
            raise InputError("The paper's topics change as they run, so no sample can fix them.")
        if self._strange:
            raise InputError(
                f"The sample has topics that the model lacks: {self._strange}. Recode them as one "
                f"of its areas, or as `{NO_AREA}`."
            )
        if len(self.truth) < FEWEST_TO_CALIBRATE:
            raise InputError(f"Code at least {FEWEST_TO_CALIBRATE} posts, and better 500.")
        topics, probabilities = self.given
        calibration = fit_calibration(probabilities, topics == self._none, topics == self.truth)
        checked = replace(self.topics, calibration=calibration, confusions=self._counts())
        return replace(self.model, topics=checked)

    def write_report(self, path: Path | str) -> None:
        """Both tables, as one self-contained HTML page."""
        from .reporting.model_pages import write_areas_page

        write_areas_page(self.model, self.table(), self.confusions(), self.notes, Path(path))

    @property
    def _none(self) -> int:
        return len(self.topics.labels)

    @property
    def _strange(self) -> str:
        labels = self.labels[self._none + 1 :]
        return ", ".join(labels[:5]) + (f" and {len(labels) - 5} more" if labels[5:] else "")

    def _counts(self) -> Ints:
        counts = np.zeros((len(self.labels),) * 2, np.int64)
        np.add.at(counts, (self.truth, self.given.topic), 1)
        return counts

    def _notes(self) -> Iterator[str]:
        topics, probabilities = self.given
        right, named = topics == self.truth, topics != self._none
        yield f"Of {len(right):,} coded posts, {_share(right)} are right."
        if (policy := self.truth != self._none).any():
            yield f"Of the {policy.sum():,} coded with an area, {_share(right[policy])} get it."
        if named.any():
            if self.topics.calibration is not None:
                probabilities = calibrated(probabilities, ~named, self.topics.calibration)
            yield (
                f"Of the {named.sum():,} given an area, {_share(right[named])} are right; their "
                f"mean probability is {probabilities[named].mean():.1%}."
            )
        if self._strange:
            yield f"The model lacks these topics, so their posts count as wrong: {self._strange}."
        if self.uncoded:
            yield (
                f"{self.uncoded:,} rows lack a text or a topic, and were left out. Write "
                f"`{NO_AREA}` for a post that has no area."
            )


def validate_areas(model: Model, sample: pa.Table, settings: Settings) -> AreaValidation:
    """`sample` has `text` and `topic`."""
    if not (topics := model.topics) or not topics.labels:
        raise InputError("The model has no policy areas to check. Fit it with seeds.")
    coded = sample.drop_null()
    if not len(coded):
        raise InputError("No row of the reference has both a `text` and a `topic`.")
    labels, spelt = [*topics.labels, NO_AREA], spelt_alike(coded["topic"].to_pylist())
    keys = {label_key(label) for label in labels}
    labels += sorted({label for label in spelt if label_key(label) not in keys})
    places = {label_key(label): place for place, label in enumerate(labels)}
    truth = np.array([places[label_key(label)] for label in spelt])

    tokens, none = Analyzer(model.text).analyze(coded["text"]), len(topics.labels)
    if topics.method == "paper":
        sampler = TopicTracker(topics, settings.topics, model.text)
        found = sampler.assign(tokens, np.zeros(len(tokens), np.int64))
    else:
        raw = replace(topics, calibration=None)
        found = AreaClassifier(raw, settings.topics, model.text).assign(tokens)
    areas = np.where((found.topic >= 0) & (found.topic < none), found.topic, none)
    given = Assignments(areas, found.probability)
    return AreaValidation(model, topics, labels, truth, given, len(sample) - len(coded))


def _share(right: Array) -> str:
    """With its 95% margin, after Agresti and Coull (1998)."""
    centre = (right.sum() + 2) / (len(right) + 4)
    return f"{right.mean():.1%} (± {1.96 * np.sqrt(centre * (1 - centre) / (len(right) + 4)):.1%})"
