"""Writing a table of n-grams as a KenLM binary."""

import logging

import numpy as np

from lmcore.base.errors import InputError
from lmcore.base.progress import progress
from lmcore.formats.arpa.spellings import in_written_forms
from lmcore.formats.kenlm.layout import (
    ARRAY_TRIE,
    EXACT_BITS,
    PROBING,
    QUANTIZED_ARRAY_TRIE,
    USUAL_ORDER,
    Layout,
    distinct,
    word_hashes,
)
from lmcore.formats.kenlm.orders import Orders
from lmcore.formats.kenlm.probing_writer import probing_arrays
from lmcore.formats.kenlm.trie_writer import trie_arrays
from lmcore.formats.markers import Markers
from lmcore.ngrams.backoff import BackoffModel
from lmcore.storage.files import PathLike
from lmcore.storage.workspace import Workspace
from lmcore.storage.writing import open_output

logger = logging.getLogger(__name__)

_WORKING_BYTES = 48  # for each n-gram of the largest order, besides the links


def write_kenlm(
    table: BackoffModel,
    path: PathLike,
    bits: int | None = None,
    workspace: Workspace | None = None,
    markers: Markers | None = None,
) -> None:
    """Write a probing file, or a trie whose values have `bits` bits.

    It stays within the memory bound of `workspace`, in which the table may lie on disk.
    A model with no `</s>` is written without one, as by `build_binary -s`, and KenLM then scores
    the end of a sentence as `<unk>`.
    """
    workspace = workspace or Workspace()
    if 4 * len(table.trie) + _WORKING_BYTES * np.diff(table.trie.bounds).max() > workspace.room():
        workspace.spill()
    table = in_written_forms(table, workspace)
    spelling, starts = table.vocabulary.spelling()
    hashes = word_hashes(spelling, starts)
    if not spelling.all() or not distinct(hashes):
        raise InputError("KenLM cannot hold a word that is empty or has a NUL character in it")
    if table.order > USUAL_ORDER:
        logger.warning(
            f"KenLM's usual build stops at order {USUAL_ORDER}. To load {path}, it must be "
            f"compiled with KENLM_MAX_ORDER={table.order}."
        )

    with progress("Linking the n-grams"):
        orders = Orders(table, workspace, markers or {})
    counts = np.diff(orders.trie.bounds).tolist()
    words = np.flatnonzero(orders.listed).astype(np.uint32)
    counts[0] = len(words)
    if bits is None:
        layout = Layout(PROBING, counts)
        arrays = probing_arrays(orders, layout, hashes)
    else:
        variant = ARRAY_TRIE if bits == EXACT_BITS else QUANTIZED_ARRAY_TRIE
        layout = Layout(variant, counts, 1.5, bits, bits, most_high_bits=64)
        words[1:] = words[1:][hashes[words[1:]].argsort()]  # <unk> stays first
        arrays = trie_arrays(orders, layout, hashes, words)
    lengths = np.diff(starts)[words]
    moves = starts[words] - (lengths.cumsum() - lengths)
    spelling = spelling[moves.repeat(lengths) + np.arange(lengths.sum())]
    spelling[spelling == ord("\n")] = 0

    with open_output(path) as file, progress("Writing KenLM's binary", layout.words) as advance:
        if not file.seekable():
            raise InputError(f"{path}: a KenLM binary is not written in sequence, so name a file")
        file.write(layout.header())
        for place, array in arrays:  # what lies between the arrays reads as zeros
            file.seek(place)
            advance(file.write(array.view(np.uint8).data))
        file.seek(layout.words)
        file.write(spelling.data)
