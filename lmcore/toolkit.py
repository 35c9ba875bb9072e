"""What a plugin may use besides the names of `lmcore` itself. docs/toolkit.md describes each.

The built-in plugins import nothing else from the core.
"""

from lmcore.base.errors import import_extra
from lmcore.base.kernels import kernel, unchecked_kernel
from lmcore.base.limits import MAX_ORDER
from lmcore.base.notices import logger, quiet
from lmcore.base.progress import progress
from lmcore.base.sparse import Sparse, ranks, row_ids, truncated_svd, with_values
from lmcore.base.threads import blocks, parallel_map
from lmcore.components.base import nested
from lmcore.components.discounting import Thresholds
from lmcore.components.evaluator import Curve, scores_of
from lmcore.components.items import Sentences, json_records
from lmcore.mixing.context_table import (
    ContextTable,
    add_shares,
    draw_target,
    find_contexts,
    find_shares,
)
from lmcore.mixing.groups import WordGroups
from lmcore.mixing.part import Evidence, Part
from lmcore.mixing.patterns import Pattern, Patterns
from lmcore.mixing.smoother import Mixing
from lmcore.model import PAD, Step, bits_per_character, draw_from, perplexity_of
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.editing import renumbered
from lmcore.ngrams.linear import LinearMixture
from lmcore.ngrams.spelling import spelt_scores
from lmcore.ngrams.trie import NONE
from lmcore.options import InputPath, OneOrMore
from lmcore.similarity.listed import FileSource
from lmcore.similarity.pairs import lookup, mutual_information, pair_counts
from lmcore.similarity.ranked import RankedSource
from lmcore.storage.files import first_bytes, open_bytes
from lmcore.storage.stored import Stored, require
from lmcore.text.characters import character_counts
from lmcore.text.preprocess import Preprocessor
from lmcore.text.vocabulary import BOS, EOS, SPECIAL, UNK
from lmcore.words.laws import NegativeBinomial
from lmcore.words.occurrences import Occurrences, document_counts

__all__ = [
    "BOS",
    "EOS",
    "MAX_ORDER",
    "NONE",
    "PAD",
    "SPECIAL",
    "UNK",
    "BackoffModel",
    "ContextTable",
    "Curve",
    "Evidence",
    "FileSource",
    "InputPath",
    "LinearMixture",
    "Mixing",
    "NegativeBinomial",
    "Occurrences",
    "OneOrMore",
    "Part",
    "Pattern",
    "Patterns",
    "Preprocessor",
    "RankedSource",
    "Sentences",
    "Sparse",
    "Step",
    "Stored",
    "Thresholds",
    "WordGroups",
    "add_shares",
    "bits_per_character",
    "blocks",
    "character_counts",
    "document_counts",
    "draw_from",
    "draw_target",
    "find_contexts",
    "find_shares",
    "first_bytes",
    "import_extra",
    "json_records",
    "kernel",
    "logger",
    "lookup",
    "mutual_information",
    "nested",
    "open_bytes",
    "pair_counts",
    "parallel_map",
    "perplexity_of",
    "progress",
    "quiet",
    "ranks",
    "renumbered",
    "require",
    "row_ids",
    "scores_of",
    "spelt_scores",
    "truncated_svd",
    "unchecked_kernel",
    "with_values",
]
