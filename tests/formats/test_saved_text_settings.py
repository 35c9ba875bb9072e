"""Models that 0.2.0 saved with real tokenisers and sentence rules cut and score text as they did.

`v2-text/expected.json` has what 0.2.0 gave for each line. Never write that folder again.
"""

import json
from pathlib import Path

import pytest

import lmcore

FOLDER = Path(__file__).parent / "v2-text"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_cuts_and_scores_raw_text_as_it_did(name):
    lm = lmcore.load(FOLDER / name)
    for line, expected in EXPECTED[name].items():
        rows = lm.token_scores(line)
        assert " ".join(row["token"] for row in rows) == expected["tokens"]
        assert lm.score(line) == pytest.approx(expected["log10"], abs=1e-4)
        assert sum(row["surprisal"] for row in rows) == pytest.approx(expected["bits"], abs=1e-3)
