import subprocess
import sys

import lmcore

PROGRAM = """
import sys
import lmcore

lmcore.load(sys.argv[1]).score("a b")
print(sorted({"pydantic", "pluggy", "scipy.linalg", "psutil"} & set(sys.modules)))
"""


def test_compile_leaves_nothing_behind_and_scoring_imports_little(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lmcore.train(["a b c", "b c a", "c a b b"], smoother="witten-bell").save("model.lm")
    done = cli("compile", "model.lm", "--no-portable")
    assert (done.out, done.err) == ("", "Compiled for this processor.\n")
    assert [path.name for path in tmp_path.iterdir()] == ["model.lm"]
    assert subprocess.check_output([sys.executable, "-c", PROGRAM, "model.lm"]).strip() == b"[]"
