"""Reading n-best lists, from records that each hold an utterance or one hypothesis."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lmcore import InputError
from lmcore.toolkit import Sentences, field_value, json_records, no_field

from .nbest import NBest


@dataclass
class _Utterance:
    where: str
    record: dict[str, Any]
    """Its first."""
    id: Any
    recording: str | None
    reference: Any
    hypotheses: list[tuple[str, float]]


@dataclass(frozen=True)
class Layout:
    """The names of the fields, and the file's encoding."""

    ref: str = "ref"
    hyps: str = "hyps"
    text: str = "text"
    score: str = "am"
    id: str = "id"
    encoding: str = "utf-8"
    by: str | None = None

    def read(self, path: Path, needs_references: bool = True) -> NBest:
        """Unless it `needs_references`, the file may have no `ref` at all, as for new speech."""
        utterances = self._utterances(path)
        needs_references |= utterances[0].reference is not None
        for each in utterances:
            if needs_references and not isinstance(each.reference, str):
                need = "an utterance needs ref, its true words, unless you tune on --valid lists,"
                raise no_field(each.where, need, self.ref, "--ref-field", each.record)
            if not needs_references and each.reference is not None:
                raise InputError(f"{each.where}: this utterance has a ref, but the first has none")
        # A list is empty if the recogniser heard nothing.
        lists = [each.hypotheses or [("", 0.0)] for each in utterances]
        texts, scores = zip(*(hypothesis for each in lists for hypothesis in each), strict=True)
        numbers: dict[str | None, int] = {}
        recordings = [numbers.setdefault(each.recording, len(numbers)) for each in utterances]
        found = NBest(
            Sentences(texts, path.name),
            np.array(scores),
            np.cumsum([0, *map(len, lists[:-1])]),
            [each.reference or "" for each in utterances],
            [each.id for each in utterances],
            None if self.by is None else np.array(recordings),
        )
        if needs_references and not found.has_references():
            raise InputError(f"{path}: no ref has any words, so there is no error rate")
        return found

    def _utterances(self, path: Path) -> list[_Utterance]:
        found: list[_Utterance] = []
        by_id: dict[tuple[str | None, str], _Utterance] = {}
        for where, record in json_records(path, self.encoding):
            name, reference = (
                field_value(record, self.id, None),
                field_value(record, self.ref, None),
            )
            recording = self._recording(record, where)
            if isinstance(listed := field_value(record, self.hyps, None), list):
                name = len(found) + 1 if name is None else name
                hypotheses = self._listed(listed, record, where)
                found.append(_Utterance(where, record, name, recording, reference, hypotheses))
                continue
            if field_value(record, self.text, None) is None:
                need = (
                    f"a record needs one hypothesis in '{self.text}' (--text-field), "
                    "or a list of them"
                )
                raise no_field(where, need, self.hyps, "--hyps-field", record)
            if name in (None, ""):
                need = "a row with one hypothesis needs its utterance's id"
                raise no_field(where, need, self.id, "--id-field", record)
            if (key := (recording, str(name))) not in by_id:
                found.append(_Utterance(where, record, name, recording, reference, []))
                by_id[key] = found[-1]
            utterance = by_id[key]
            if reference and utterance.reference and reference != utterance.reference:
                raise InputError(
                    f"{where}: utterance {name} has another ref at {utterance.where}. "
                    "Name the field that tells utterances apart with --id-field."
                )
            utterance.reference = reference or utterance.reference
            utterance.hypotheses.append(self._hypothesis(record, where))
        return found

    def _recording(self, record: dict[str, Any], where: str) -> str | None:
        if self.by is None:
            return None
        if (name := field_value(record, self.by, None)) in (None, ""):
            raise no_field(where, "a record needs its recording's name", self.by, "--by", record)
        return str(name)

    def _listed(
        self, listed: list[Any], record: dict[str, Any], where: str
    ) -> list[tuple[str, float]]:
        """The hypotheses are records, or else strings with a list of scores beside them."""
        if all(isinstance(each, dict) for each in listed):
            return [self._hypothesis(each, where) for each in listed]
        scores = field_value(record, self.score, None)
        if not (isinstance(scores, list) and len(scores) == len(listed)):
            need = "a hypothesis needs text and a score. A list of strings needs as many scores"
            raise no_field(where, need, self.score, "--score-field", record)
        pairs = zip(listed, scores, strict=True)
        return [self._hypothesis({self.text: text, self.score: am}, where) for text, am in pairs]

    def _hypothesis(self, record: dict[str, Any], where: str) -> tuple[str, float]:
        if not isinstance(text := field_value(record, self.text, None), str):
            raise no_field(where, "a hypothesis needs text", self.text, "--text-field", record)
        written, score = field_value(record, self.score, None), math.nan
        with suppress(TypeError, ValueError, OverflowError):
            score = float(written)
        if isinstance(written, bool) or not abs(score) < 1e300:
            need = "a hypothesis needs a finite number, such as -3.2,"
            raise no_field(where, need, self.score, "--score-field", record)
        return text, score
