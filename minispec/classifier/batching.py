"""Batches: named tuples whose fields have one row a spectrum. A field may be a batch itself."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..learn.arrays import BoolArray, IndexArray
from ..parallel import map_threaded

BATCH_SIZE = 256  # spectra: enough to amortize the interpreter's overhead, few enough for the cache


def concatenate_batches[Batch: tuple[Any, ...]](batches: Sequence[Batch]) -> Batch:
    """Return one batch with the rows of all `batches`, in order."""
    first = batches[0]
    if len(batches) == 1:
        return first
    fields = []
    for chunks in zip(*batches):
        if isinstance(chunks[0], tuple):
            fields.append(concatenate_batches(chunks))
        else:
            fields.append(np.concatenate(chunks))
    return type(first)(*fields)


def select_rows[Batch: tuple[Any, ...]](
    batch: Batch, rows: IndexArray | BoolArray | slice
) -> Batch:
    """Return the given `rows` of every field of `batch`."""
    fields = []
    for field in batch:
        if isinstance(field, tuple):
            fields.append(select_rows(field, rows))
        else:
            fields.append(field[rows])
    return type(batch)(*fields)


def assign_rows[Batch: tuple[Any, ...]](batch: Batch, rows: IndexArray, values: Batch) -> None:
    """Overwrite the given `rows` of every field of `batch` with `values`, in place."""
    for field, field_values in zip(batch, values):
        if isinstance(field, tuple):
            assign_rows(field, rows, field_values)
        else:
            field[rows] = field_values


def map_batches[Batch: tuple[Any, ...]](
    function: Callable[[slice], Batch], row_count: int, size: int = BATCH_SIZE
) -> Batch:
    """Call `function` on slices of `size` rows, in threads, and concatenate the results."""
    return concatenate_batches(map_threaded(function, split_range(0, row_count, size)))


def split_range(start: int, stop: int, size: int) -> list[slice]:
    """Split the rows from `start` to `stop` into slices of at most `size`."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
