"""Citizens' sums for their party and their further axes, if the model has a `Spectrum`.

A post's row and a citizen's each hold their sums as one BLOB, `profile`. It is null for none.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...models.compiled.kernels import bare
from ...models.compiled.lanes import prefetch
from ...models.ideology.axes import Spectrum
from ...models.model import Model
from ...schemas.arrays import Bools, Floats, Indices, Ints, grown, packed
from .database import Store, run
from .files import name_axes

STANDING_UNIT = 2048


class RunningSums:
    """Row `i` belongs to the citizen with the number `i`."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._sums: Ints = np.zeros((0, width), np.int64)

    def add(self, rows: Indices, values: Ints) -> Ints:
        """Each row of `values` becomes its citizen's sums just after it."""
        _accumulate(self._reaching(rows), rows, values)
        return values

    def of(self, rows: Indices) -> Ints:
        return self._reaching(rows)[rows]

    def put(self, rows: Indices, sums: Ints | int) -> None:
        self._reaching(rows)[rows] = sums

    def _reaching(self, rows: Indices) -> Ints:
        self._sums = grown(self._sums, int(rows.max(initial=-1)) + 1)
        return self._sums


class ProfileSums(RunningSums):
    def __init__(self, spectrum: Spectrum) -> None:
        super().__init__(spectrum.width)
        self.spectrum = spectrum

    def standing(self, sums: Ints) -> Floats | None:
        """People × axes: positions without their pull towards zero. `None` without axes."""
        if not self.spectrum.axes:
            return None
        found = self.spectrum.profiles(sums)
        estimates: Floats = found.positions / found.reliability
        return estimates

    def columns(self, rows: Indices) -> dict[str, pa.Array]:
        """Of `internal.citizens`."""
        sums = self.of(rows)
        found, unplaced = self.spectrum.profiles(sums), sums[:, 0] == 0
        lists: dict[str, Floats] = {}
        if self.spectrum.axes:
            lists |= {"axes": found.positions, "axes_se": found.se}
            lists |= {"axes_reliability": found.reliability}
        if self.spectrum.parties:
            lists |= {"party_chances": found.probabilities, "party_votes": found.votes}
        columns = {
            name: pa.FixedSizeListArray.from_arrays(
                values.astype(np.float32).ravel(), values.shape[1], mask=pa.array(unplaced)
            )
            for name, values in lists.items()
        }
        if self.spectrum.parties:
            columns["party"] = pa.array(found.probabilities.argmax(axis=1), mask=unplaced)
        return columns | {"profile": packed(sums)}

    def unpacked(self, profiles: pa.Array | pa.ChunkedArray) -> Ints:
        size = 8 * self.width
        whole = profiles.cast(pa.binary()).fill_null(bytes(size)).cast(pa.binary(size))
        whole = whole.combine_chunks() if isinstance(whole, pa.ChunkedArray) else whole
        values = np.frombuffer(whole.buffers()[1] or b"", "<i8", offset=whole.offset * size)
        return values.reshape(-1, self.width)[: len(whole)]


def packed_standing(estimates: Floats, by_citizen: Bools, counted: Bools) -> pa.Array:
    """Per post: where its author then stood on each axis, in two bytes that SQL can read."""
    units = np.zeros((len(by_citizen), estimates.shape[1]), ">u2")
    units[by_citizen] = np.rint(np.nan_to_num(estimates).clip(-15, 15) * STANDING_UNIT) + 2**15
    return pc.if_else(counted, packed(units), None)


def standing_on(axis: int) -> str:
    """SQL for a post's `standing` on the further axis with this number, from 1."""
    units = f"('0x' || hex(axis_standing[{2 * axis - 1}:{2 * axis}]))::INTEGER"
    return f"({units} - {2**15}) / {STANDING_UNIT}"


def describe_axes(store: Store, model: Model) -> None:
    """Record the model's axes and parties, and give each axis its columns in the views."""
    roster = model.roster
    axes = [
        {"name": axis.name, "poles": axis.poles, "parties": roster.medians(axis.left_out)}
        for axis in model.axes
    ]
    networks = [
        {
            "name": axis.name,
            "weights": pa.array(axis.network.weights, mask=~axis.network.placed).to_pylist(),
            "variance": axis.network.variance,
        }
        for axis in model.network_axes
    ]
    parties = model.spectrum.party_names if model.spectrum else ()
    store.remember(axes=axes, network_axes=networks, estimated_parties=list(parties))
    for connection in {store.durable, store.personal}:
        name_axes(connection, store.facts)


def forget_profiles(store: Store) -> None:
    """For a new model, in which the sums' columns mean something else."""
    run(store.personal, "UPDATE internal.posts SET profile = NULL WHERE profile IS NOT NULL")


@bare
def _accumulate(totals: Ints, rows: Indices, sums: Ints) -> None:
    """Add each row of `sums` to its citizen, and leave the running total in its place."""
    for place in range(len(rows)):
        prefetch(totals, rows[min(place + 16, len(rows) - 1)])
        for column in range(sums.shape[1]):
            totals[rows[place], column] += sums[place, column]
            sums[place, column] = totals[rows[place], column]
