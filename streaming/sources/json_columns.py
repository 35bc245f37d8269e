"""JSON objects as columns of text, without a Python object for each.

One pass checks every record and notes where its *leaves* lie: the values that are no objects, or
are empty ones. Records with the same keys in the same order have one *shape*, so any one of
them tells which leaf is which. Whatever is faulty or unusual is left to a full decoder.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...models.compiled.kernels import bare, inline
from ...models.compiled.lanes import BYTES, bits, load, lowest, store
from ...schemas.arrays import Bools, Bytes, Indices, Ints, numbers

QUOTE, BACKSLASH, COMMA, COLON, OPEN, OPEN_LIST, SPACE = b'"\\,:{[ '
MINUS, PLUS, POINT, ZERO, NINE, LETTER_A, LETTER_E, LETTER_U = b"-+.09aeu"
TO_CLOSING, TO_LOWER = ord("}") - OPEN, ord("a") - ord("A")
TRUE, FALSE, NULL = (int.from_bytes(word) for word in (b"true", b"false", b"null"))
BLANK = np.isin(np.arange(256), [*b" \t\n\r"])
UNESCAPED = np.zeros(256, np.int64)
UNESCAPED[[*b'"\\/bfnrt']] = [*b'"\\/\b\f\n\r\t']
DEEPEST = 60  # brackets; each has a bit of one number
LONGEST_NUMBER = 40  # digits; with an exponent of two more, it is still within the range of a float
EXACT_DIGITS = 15  # that a float always keeps
FAULT = -1  # as a place
FNV_BASIS, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)

Places = dict[int, dict[str, int]]  # for some shapes, which leaf holds each column


class Leaves:
    """Those of the records between `starts` and `ends` that have at most `limit` bytes.

    >>> leaves = Leaves(rb'{"a": {"b": 1}, "c": "x\\ty"}', np.array([0]), np.array([28]), 99)
    >>> [(shape, _, names)] = leaves.examples()
    >>> leaves.table({shape: names}, lists=())[0].to_pylist()
    [{'a.b': '1', 'c': 'x\\ty'}]
    """

    def __init__(self, data: bytes, starts: Ints, ends: Ints, limit: int) -> None:
        self._data, self._starts, self._ends = np.frombuffer(data, np.uint8), starts, ends
        self._spans = np.empty((len(data) // len('"":0,') + len(ends), 2), np.int32)
        self._firsts = np.zeros(len(ends) + 1, np.int64)  # the number of each record's first leaf
        hashes = np.zeros(len(ends), np.uint64)  # 0 for a faulty record
        if len(data) < 2**31:
            _scan(self._data, starts, ends, limit, self._spans, hashes, self._firsts)
        shapes = pa.array(hashes).dictionary_encode()
        self._hashes, self._shapes = numbers(shapes.dictionary), numbers(shapes.indices)

    def examples(self) -> Iterator[tuple[int, dict[str, Any], dict[str, int]]]:
        """Each shape, with a record of it and the number of each leaf by its dotted name."""
        examples = np.empty(len(self._hashes), np.int64)
        examples[self._shapes] = np.arange(len(self._shapes))
        for shape in np.flatnonzero(self._hashes).tolist():
            record = examples[shape]
            fields = msgspec.json.decode(self._data[self._starts[record] : self._ends[record]].data)
            if isinstance(fields, dict):
                names = {name: leaf for leaf, name in enumerate(_leaf_names(fields))}
                if len(names) == self._firsts[record + 1] - self._firsts[record]:  # none is twice
                    yield shape, fields, names

    def table(self, places: Places, lists: Container[str]) -> tuple[pa.Table, Ints]:
        """A row for each record of these shapes that holds nothing unusual, and their numbers.

        The columns in `lists` may hold lists of strings, which stay JSON.
        """
        leaves: dict[str, Ints] = defaultdict(lambda: np.full(len(self._hashes), -1))
        wanted = np.zeros(len(self._hashes), np.bool_)
        for shape, names in places.items():
            wanted[shape] = True
            for name, leaf in names.items():
                leaves[name][shape] = leaf
        records = np.flatnonzero(wanted.take(self._shapes))
        unusual = np.zeros(len(records), np.bool_)
        columns = [self._column(records, leaves[name], name in lists, unusual) for name in leaves]
        table = pa.Table.from_arrays(columns, [*leaves])
        return (table.filter(~unusual), records[~unusual]) if unusual.any() else (table, records)

    def _column(self, records: Ints, leaves: Ints, lists: bool, unusual: Bools) -> pa.Array:
        spans = np.empty((len(records), 2), np.int64)
        size = _choose(self._spans, self._firsts, self._shapes, records, leaves, spans)
        text, offsets = np.empty(size + BYTES, np.uint8), np.empty(len(records) + 1, np.int32)
        present = np.zeros(len(records) // 8 + 1, np.uint8)
        _copy(self._data, spans, lists, text, offsets, present, unusual)
        buffers = map(pa.py_buffer, (present, offsets, text[: offsets[-1]]))
        return pa.Array.from_buffers(pa.string(), len(records), [*buffers])


def _leaf_names(fields: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in fields.items():
        if value and type(value) is dict:
            yield from _leaf_names(value, f"{prefix}{key}.")
        else:
            yield prefix + key


@bare
def _scan(
    data: Bytes, starts: Ints, ends: Ints, limit: int, spans: Indices, shapes: Any, firsts: Ints
) -> None:
    for record in range(len(starts)):
        count = firsts[record]
        if ends[record] - starts[record] <= limit:
            shapes[record], count = _scan_one(data, starts[record], ends[record], spans, count)
        firsts[record + 1] = count


@inline
def _scan_one(data: Bytes, at: int, end: int, spans: Indices, count: int) -> tuple[Any, int]:
    """Returns the record's shape, and how many leaves there now are."""
    shape, depth, list_start = FNV_BASIS, 0, 0
    lists = 0  # a bit for each open bracket: whether it is a list's
    while at != FAULT:
        start = at = _after_blanks(data, at, end)
        if depth and not lists & 1:
            at = _after_string(data, at, end)
            if at == FAULT or data[np.uint64(start)] != QUOTE:
                break
            for place in range(start, start if lists else at):
                shape = (shape ^ data[np.uint64(place)]) * FNV_PRIME
            at = _after_blanks(data, at, end)
            if _byte(data, at, end) != COLON:
                break
            start = at = _after_blanks(data, at + 1, end)
        byte = _byte(data, at, end)
        if byte == QUOTE:
            at = _after_string(data, at, end)
        elif byte not in (OPEN, OPEN_LIST):
            at = _after_word(data, at, end)
        elif _byte(data, _after_blanks(data, at + 1, end), end) == byte + TO_CLOSING:
            at = _after_blanks(data, at + 1, end) + 1
            shape = shape if lists or byte == OPEN_LIST else ~shape
        elif depth < DEEPEST:
            at, list_start = at + 1, list_start if lists else start
            lists, depth = lists << 1 | (byte == OPEN_LIST), depth + 1
            shape = shape if lists else (shape ^ np.uint64(OPEN)) * FNV_PRIME
            continue
        else:
            break
        while at != FAULT:  # a value has ended, and perhaps others around it
            if not lists and start != FAULT:
                spans[np.uint64(count), 0], spans[np.uint64(count), 1] = start, at
                count += 1
            at = _after_blanks(data, at, end)
            if not depth:
                return shape * np.uint64(at == end), count
            byte, at = _byte(data, at, end), at + 1
            if byte == COMMA:
                break
            at = at if byte == (OPEN_LIST if lists & 1 else OPEN) + TO_CLOSING else FAULT
            shape = shape if lists else shape * FNV_PRIME
            start, lists, depth = list_start if lists else FAULT, lists >> 1, depth - 1
    return np.uint64(0), count


@bare
def _byte(data: Bytes, at: int, end: int) -> int:
    return np.int64(data[np.uint64(at)]) if at < end else 0  # type: ignore[return-value]


@bare
def _after_blanks(data: Bytes, at: int, end: int) -> int:
    while BLANK[_byte(data, at, end)]:
        at += 1
    return at


@inline
def _after_string(data: Bytes, at: int, end: int) -> int:
    at += 1
    while at != FAULT:
        if at + BYTES <= len(data):
            some = load(data, at)  # its bytes are signed, so those above ASCII are the lowest
            stops = bits(some == QUOTE) | bits(some == BACKSLASH) | ~bits(some > SPACE - 1)
            at += lowest(stops)
            if not stops and at < end:
                continue
        if _byte(data, at, end) == QUOTE:
            return at + 1
        at = _after_character(data, at, end)
    return FAULT


@bare
def _after_character(data: Bytes, at: int, end: int) -> int:
    byte, second = _byte(data, at, end), _byte(data, at + 1, end)
    if byte == BACKSLASH:
        return _escaped(data, at, end)[1]
    if byte < 0xC2:
        return at + 1 if SPACE <= byte < 0x80 else FAULT
    # UTF-8 has no longer spelling of a character, no surrogates, and nothing above U+10FFFF.
    least = 0xA0 if byte == 0xE0 else 0x90 if byte == 0xF0 else 0x80
    most = 0x9F if byte == 0xED else 0x8F if byte == 0xF4 else 0xBF
    size, sound = 2 + (byte >= 0xE0) + (byte >= 0xF0), byte <= 0xF4 and least <= second <= most
    for place in range(at + 2, at + size):
        sound &= _byte(data, place, end) >> 6 == 2
    return at + size if sound else FAULT


@bare
def _escaped(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The character that an escape stands for, and the place after it."""
    code = UNESCAPED[_byte(data, at + 1, end)]
    if code:
        return code, at + 2
    first = _code_unit(data, at, end)
    if first >> 11 != 0xD800 >> 11:
        return first, at + 6 if first >= 0 else FAULT
    second = _code_unit(data, at + 6, end)
    paired = first < 0xDC00 and second >> 10 == 0xDC00 >> 10
    return 0x10000 + ((first & 0x3FF) << 10 | second & 0x3FF), at + 12 if paired else FAULT


@bare
def _code_unit(data: Bytes, at: int, end: int) -> int:
    unit = 0 if _byte(data, at, end) == BACKSLASH and _byte(data, at + 1, end) == LETTER_U else -1
    for place in range(at + 2, at + 6):
        byte = _byte(data, place, end)
        letter = (byte | TO_LOWER) - LETTER_A
        digit = byte - ZERO if ZERO <= byte <= NINE else 10 + letter if 0 <= letter < 6 else -1
        unit = unit << 4 | digit
    return unit


@bare
def _after_word(data: Bytes, at: int, end: int) -> int:
    """After `true`, `false`, `null`, or a number that is surely in range."""
    start, word = at, 0
    while _byte(data, at, end) >= LETTER_A and at - start < 4 + (word == FALSE >> 8):
        word, at = word << 8 | _byte(data, at, end), at + 1
    if word:
        return at if word in (TRUE, FALSE, NULL) else FAULT
    whole = at + (_byte(data, at, end) == MINUS)
    at = _after_digits(data, whole, end, 1 if _byte(data, whole, end) == ZERO else LONGEST_NUMBER)
    if at != FAULT and _byte(data, at, end) == POINT:
        at = _after_digits(data, at + 1, end, LONGEST_NUMBER)
    if at != FAULT and _byte(data, at, end) | TO_LOWER == LETTER_E:
        at = _after_digits(data, at + 1 + (_byte(data, at + 1, end) in (PLUS, MINUS)), end, 2)
    return at


@bare
def _after_digits(data: Bytes, at: int, end: int, most: int) -> int:
    start = at
    while ZERO <= _byte(data, at, end) <= NINE:
        at += 1
    return at if 0 < at - start <= most else FAULT


@bare
def _choose(
    spans: Indices, firsts: Ints, shapes: Indices, records: Ints, leaves: Ints, chosen: Ints
) -> int:
    """Where one leaf of each record lies. Returns their size in all."""
    size = 0
    for row, record in enumerate(records):
        leaf = leaves[shapes[record]]
        for edge in range(2):
            chosen[row, edge] = spans[firsts[record] + leaf, edge] if leaf >= 0 else 0
        size += chosen[row, 1] - chosen[row, 0]
    return size


@bare
def _copy(
    data: Bytes,
    spans: Ints,
    lists: bool,
    text: Bytes,
    offsets: Indices,
    present: Bytes,
    unusual: Bools,
) -> None:
    """`true` and `false` are no text, and become null."""
    offsets[0] = 0
    for row in range(len(spans)):
        at, end, size = spans[row, 0], spans[row, 1], offsets[row]
        byte, after = _byte(data, at, end), FAULT
        if byte == QUOTE:
            after = _copy_string(data, at + 1, end - 1, text, size)
        elif byte == OPEN_LIST and lists:
            after = _copy_list(data, at, end, text, size)
        elif ZERO <= byte <= NINE:
            after = _copy_whole_number(data, at, end, text, size)
        if after != FAULT:
            present[row >> 3] |= 1 << (row & 7)
        elif byte and not LETTER_A <= byte < OPEN:
            unusual[row] = True
        offsets[row + 1] = max(after, size)


@inline
def _copy_string(data: Bytes, at: int, end: int, text: Bytes, size: int) -> int:
    while at < end:
        if at + BYTES <= len(data):
            some = load(data, at)
            store(text, size, some)
            plain = min(lowest(bits(some == BACKSLASH)), end - at)
        else:
            text[size], plain = data[at], int(data[at] != BACKSLASH)
        at, size = at + plain, size + plain
        if _byte(data, at, end) == BACKSLASH:
            code, at = _escaped(data, at, end)
            more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
            text[size] = code >> 6 * more | (0xFF80 >> more if more else 0)
            for place in range(1, more + 1):
                text[size + place] = 0x80 | code >> 6 * (more - place) & 0x3F
            size += 1 + more
    return size


@bare
def _copy_list(data: Bytes, start: int, end: int, text: Bytes, size: int) -> int:
    """A list of simple strings, as JSON without blanks."""
    inside = False
    for at in range(start, end):
        byte = data[at]
        inside ^= byte == QUOTE
        if byte == BACKSLASH or not (inside or byte <= COMMA or at in (start, end - 1)):
            return FAULT
        text[size] = byte
        size += inside or byte > SPACE
    return size


@bare
def _copy_whole_number(data: Bytes, at: int, end: int, text: Bytes, size: int) -> int:
    digits = _after_digits(data, at, end, LONGEST_NUMBER) - at
    for place in range(digits):
        text[size + place] = data[at + place]
    point_zero = at + digits + 2 == end and data[end - 1] == ZERO and digits <= EXACT_DIGITS
    return size + digits if at + digits == end or point_zero else FAULT
