"""Which words of a vocabulary are alike."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lmcore.storage.stored import Stored
from lmcore.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(eq=False, repr=False)
class Thesaurus(Stored, kind="thesaurus"):
    vocabulary: Vocabulary
    weights: "csr_array"
    """Row a holds a's neighbours: non-negative similarities, and nothing on the diagonal."""
