"""From fetched records to terms, the same way in a text agent and in the scorer."""

from bisect import bisect_right
from itertools import accumulate

from ...schemas.settings import Settings
from ..sources import parse_records
from ..stages import TermsBatch, TextStage
from .fetching import Run


def analyse(runs: list[Run], stage: TextStage, settings: Settings) -> TermsBatch:
    topic = settings.kafka.topic("posts")
    firsts = [0, *accumulate(len(run.records) for run in runs)]

    def place(index: int) -> str:
        number = bisect_right(firsts, index) - 1
        run = runs[number]
        return place_of(topic, run.partition, run.records[index - firsts[number]].offset)

    values = [record.value for run in runs for record in run.records]
    return stage(parse_records(values, settings.input, place))


def place_of(topic: str, partition: int, offset: int) -> str:
    return f"{topic}, partition {partition}, offset {offset}"
