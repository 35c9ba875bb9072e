from lmcore import Training
from lmcore.held_out.splits import CorpusOptions, read_splits


def training_of(text, valid=None):
    """What a smoother gets of a text, with the default options."""
    return Training(read_splits(text, valid, None, CorpusOptions(), "count"))
