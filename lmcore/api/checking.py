"""Examining a model file: do its distributions sum to 1, and would KenLM load it?"""

from dataclasses import dataclass, field

import numpy as np

from lmcore.api.loading import load
from lmcore.api.model_files import format_of
from lmcore.base.errors import InputError
from lmcore.base.progress import progress
from lmcore.base.threads import blocks
from lmcore.components.conformance import MEAN_SUM, ConformanceError, check_distributions
from lmcore.formats.arpa.reader import parse_arpa
from lmcore.formats.arpa.sections import Remarks
from lmcore.formats.arpa.writer import overflows_kenlm
from lmcore.formats.kenlm.layout import USUAL_ORDER
from lmcore.formats.kenlm.model import KenLMBinary
from lmcore.model import Histories, Model
from lmcore.ngrams.backoff import BackoffModel
from lmcore.ngrams.editing import with_suffixes
from lmcore.ngrams.masses import masses
from lmcore.ngrams.sampling import sampled_text
from lmcore.ngrams.trie import Trie
from lmcore.storage.files import PathLike
from lmcore.storage.kind import Kind, kind_of
from lmcore.storage.snapshot import mapped_files
from lmcore.text.vocabulary import EOS, UNK

_EXAMPLES = 5
_SAMPLES = 200


@dataclass
class Findings:
    """What `check` found. `ok` is true if `faults` and `kenlm` are both empty."""

    faults: list[str] = field(default_factory=list)
    """What is wrong with the model."""
    kenlm: list[str] = field(default_factory=list)
    """Why KenLM would refuse the file."""
    notes: list[str] = field(default_factory=list)
    """What was examined, and what is unusual but allowed."""

    @property
    def ok(self) -> bool:
        """Whether the model has no fault and KenLM would load it."""
        return not self.faults and not self.kenlm


def check(path: PathLike, *, tolerance: float = 1e-3, encoding: str = "utf-8") -> Findings:
    """Check that a model file's distributions sum to 1, and that KenLM would load it.

    Every context of a back-off model is summed. Any other model is tried on sampled histories.

        findings = lmcore.check("model.arpa")
        print(findings.ok, findings.faults)

    Args:
        path: An ARPA, .lm or KenLM binary file.
        tolerance: How far from 1 a back-off model's sums may be.
        encoding: The encoding of an ARPA file.

    Returns:
        `ok`, and three lists of sentences: `faults` in the model, the reasons why `kenlm` would
        refuse the file, and other `notes`.

    Raises:
        InputError: The file cannot be read at all.
    """
    if not 0 < tolerance < 1:
        raise InputError(f"--tolerance lies between 0 and 1, not {tolerance}")
    findings, remarks = Findings(), None
    model: Model
    if format_of(kind := kind_of(path)).mapped:
        model = load(path, encoding=encoding).model
    else:
        model, remarks = parse_arpa(path, encoding)
    if kind is Kind.MODEL:
        findings.notes.append("The checksums of all arrays match.")
    with progress("Checking"), mapped_files(model):
        if isinstance(model, KenLMBinary):
            _check_binary(model, tolerance, findings)
            return findings
        if not isinstance(model, BackoffModel):
            _check_sample(model, findings)
            return findings
        closed, links = with_suffixes(model)
        _check_sums(closed, links, tolerance, findings)
    if model.log10[UNK] == -np.inf:
        findings.notes.append("There is no <unk>: unknown words have probability 0.")
    if not model.predicts_end:
        findings.notes.append("There is no </s>: the ends of sentences are not scored.")
    if "<UNK>" in model.vocabulary.words:
        findings.notes.append("<UNK> and <unk> are two words here, and one to KenLM.")
    if remarks:
        _check_file(remarks, model.trie, closed.trie, findings)
    if findings.kenlm:
        findings.notes.append("`lmcore convert OLD.arpa NEW.arpa` writes it in the usual form.")
    limit = _too_high(model.order)
    if model.order > USUAL_ORDER:
        if remarks:
            findings.kenlm.append(limit)
        else:
            findings.notes.append(f"As ARPA it would not load everywhere: {limit}.")
    return findings


def _too_high(order: int) -> str:
    return f"the order is {order}, and KenLM's usual build stops at {USUAL_ORDER}"


def _check_binary(model: KenLMBinary, tolerance: float, found: Findings) -> None:
    layout = model.layout
    if model.order > USUAL_ORDER:
        found.kenlm.append(_too_high(model.order))
    if not layout.hashed and layout.has_words:
        table = model.as_backoff()  # which reads every entry, and refuses a damaged one
        if not layout.quantized:
            _check_sums(*with_suffixes(table), tolerance, found)
            return
    text = sampled_text(model, _SAMPLES)
    spans = blocks(len(text.positions), 1 + (1 << 22) // len(model.vocabulary))
    rows = (model.distributions(Histories(text, text.positions[span])) for span in spans)
    sums = np.concatenate([some.sum(axis=1) for some in rows])
    seen = f"After {len(sums)} sampled histories it sums to {sums.min():.4f} to {sums.max():.4f}."
    if layout.quantized:
        right = abs(sums - 1).mean() <= max(MEAN_SUM - 1, tolerance)
        reason = f"It is quantised, so its sums may be {MEAN_SUM - 1:.0%} off on average."
    else:
        right, reason = abs(sums - 1).max() <= tolerance, "The file lists no n-grams."
    (found.notes if right else found.faults).append(f"{reason} {seen}")


def _check_sums(model: BackoffModel, links: np.ndarray, tolerance: float, found: Findings) -> None:
    trie = model.trie
    totals = np.concatenate([[], *(order.totals for order in masses(model, links))])
    errors = np.nan_to_num(abs(totals - 1), nan=np.inf)
    examined = trie.words[: len(totals)] != EOS  # nothing follows the end of a sentence
    if len(totals) and model.log10[UNK] == -np.inf and trie.children[UNK] == trie.children[UNK + 1]:
        examined[UNK] = False  # the file does not list it
    errors[~examined] = 0
    unigram_error = abs(model.unigram.sum() - 1)
    if not unigram_error <= tolerance:
        found.faults.append(f"The 1-grams sum to {model.unigram.sum():.6g}, not 1.")
    count = np.count_nonzero(examined)
    if len(wrong := np.flatnonzero(errors > tolerance)):
        examples = ""
        for node in wrong[np.argsort(-errors[wrong], kind="stable")[:_EXAMPLES]]:
            ids = trie.spell(np.array([node]), int(np.searchsorted(trie.bounds, node, "right")))
            spelt = " ".join(model.vocabulary[word] for word in ids[0])
            examples += f"\n{totals[node]:.6g} after '{spelt}'"
        found.faults.append(
            f"{len(wrong):,} of {count:,} contexts do not sum to 1 within {tolerance:g}. "
            f"The furthest:{examples}"
        )
    elif unigram_error <= tolerance:
        furthest = errors.max(initial=unigram_error)
        found.notes.append(
            f"The 1-grams and all {count:,} contexts sum to 1 within {furthest:.0e}."
        )


def _check_sample(model: Model, findings: Findings) -> None:
    try:
        check_distributions(model, text := sampled_text(model, _SAMPLES), _SAMPLES)
    except ConformanceError as error:
        findings.faults.append(f"The model is not a probability distribution: {error}.")
        return
    count = min(_SAMPLES, len(text.positions))
    findings.notes.append(f"It has no ARPA form. It sums to 1 after {count} sampled histories.")


def _check_file(remarks: Remarks, trie: Trie, closed: Trie, findings: Findings) -> None:
    findings.kenlm += remarks.refusals.values()
    if len(remarks.counts) == 1:
        findings.kenlm.append("the order is 1, and KenLM needs a 2-gram section, even an empty one")
    if remarks.missing_contexts:
        findings.faults.append(
            f"Missing contexts: {remarks.missing_contexts:,}, such as '{remarks.missing_example}'. "
            "Each is read with its backed-off probability and weight 1."
        )
    if remarks.unreachable:
        findings.notes.append(
            f"N-grams with <s> after their first word are ignored, and were not checked: "
            f"{remarks.unreachable:,}."
        )
    if added := len(closed) - len(trie):
        message = f"{added:,} n-grams are missing that are the suffix of a longer one"
        if overflows_kenlm(trie, closed):
            findings.kenlm.append(f"{message}: too many for its hash tables")
        else:
            findings.notes.append(f"{message}. KenLM allows this many.")
