"""Writing a probing file: a hash table for the words, and one for each order above 1."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lmcore.base.kernels import kernel, prefetch
from lmcore.base.threads import blocks, stream_map
from lmcore.formats.kenlm.layout import Layout, ngram_hash
from lmcore.formats.kenlm.orders import Orders
from lmcore.storage.columns import Column

_AHEAD = 24


def probing_arrays(
    orders: Orders, layout: Layout, hashes: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Arrays, each after its place in the file. The words keep our sequence."""
    hashes = hashes[orders.listed]
    size = len(hashes)
    yield layout.hashes, np.array([0, size], np.uint32)
    ids = np.arange(size, dtype=np.uint32)
    slots = layout.slots(size)
    yield from _table(orders, layout.hashes + 8, slots, hashes[1:], lambda at: [ids[1:][at]], 1)

    firsts: Column = (orders.listed.cumsum() - 1).astype(np.uint32)
    keys: Column = firsts[:].astype(np.uint64)
    for n, level in enumerate(layout.levels, 1):
        top = n == orders.order
        values = partial(_values, orders, n, None if top else orders.extensions(n))
        if n == 1:
            yield (
                level.start // 8,
                np.column_stack(values(slice(0, orders.count(1))))[orders.listed],
            )
            continue
        firsts, keys = orders.from_contexts(n, firsts), orders.at(keys, orders.suffixes[n])
        for span in blocks(len(keys), orders.workspace.block):
            keys[span] = ngram_hash(keys[span], firsts[span].astype(np.uint64))
        yield from _table(orders, level.start // 8, level.slots, keys, values, 1 if top else 2)


def _values(orders: Orders, n: int, extensions: Column | None, span: slice) -> list[np.ndarray]:
    """A probability loses its sign bit if the n-gram is the suffix of a longer one."""
    log10 = orders.log10(n, span)
    if extensions is None:
        return [log10]
    return [np.where(extensions[span] > 0, -log10, log10), orders.backoff(n, span)]


def _table(
    orders: Orders,
    place: int,
    slots: int,
    keys: Column,
    values: Callable[[slice], list[np.ndarray]],
    columns: int,
) -> Iterator[tuple[int, np.ndarray]]:
    """A hash table whose slots hold a key and `columns` 32-bit values, filled by windows."""
    workspace, width = orders.workspace, 2 + columns
    table = workspace.zeros(slots * width, np.uint32)

    def entries(window: slice, span: slice) -> tuple[np.ndarray, np.ndarray]:
        some = keys[span]
        rows = np.empty((len(some), width), np.uint32)
        rows[:, :2] = some.view(np.uint32).reshape(-1, 2)
        for column, value in enumerate(values(span), 2):
            rows[:, column] = value.view(np.uint32)
        return rows, (some % np.uint64(slots)).view(np.int64) - window.start

    # Entries that run off the end of a window go on in the next, and from the last in the first.
    windows, turn = blocks(slots, orders.room_for(4 * width)), 0
    carried = np.empty((0, width), np.uint32)
    while turn < len(windows) or len(carried):
        window = windows[turn % len(windows)]
        cells = slice(window.start * width, window.stop * width)
        held = table[cells].reshape(-1, width)
        left = [carried[: _insert(held, carried, np.zeros(len(carried), np.int64))]]
        spans = blocks(len(keys), workspace.block // 4) if turn < len(windows) else []
        for rows, homes in stream_map(partial(entries, window), spans, workspace.threads):
            left.append(rows[: _insert(held, rows, homes)].copy())
        table[cells] = held.ravel()
        carried, turn = np.concatenate(left), turn + 1
        del held
    for span in blocks(len(table), 4 * workspace.block):
        yield place + 4 * span.start, table[span]


@kernel
def _insert(window: np.ndarray, rows: np.ndarray, homes: np.ndarray) -> int:
    """Put each row whose home is in the window in the first empty slot from there on.

    Rows that find none move to the front of `rows`. Returns their number.
    """
    left, width = 0, rows.shape[1]
    for i in range(len(rows)):
        ahead = homes[min(i + _AHEAD, len(rows) - 1)]
        prefetch(window, width * min(max(ahead, 0), len(window)))
        slot = homes[i]
        if not 0 <= slot < len(window):
            continue
        while slot < len(window) and window[slot, 0] | window[slot, 1]:
            slot += 1
        if slot < len(window):
            for k in range(width):
                window[slot, k] = rows[i, k]
        else:
            for k in range(width):
                rows[left, k] = rows[i, k]
            left += 1
    return left
