import csv
import shutil
import subprocess

import pandas
import pytest
from rich.cells import cell_len

import lmcore
from lmcore.experiment.demo import write_demo
from lmcore.experiment.opening import open_experiment

MARKUP = "<img/src=x/onerror=document.title='run'>"
MODELS = f"""
kn = {{ use = "kneser-ney", order = 1 }}
"=1+1" = "absolute"
"<b>$\\\\frac$ 模型 {"long " * 20}</b>" = "witten-bell"
dagan = {{ use = "dagan", grid = {{ order = [2, 3], "thesaurus.k" = [2, 4] }}, pick = true }}
broken = {{ use = "file", path = "=é.arpa" }}
"""
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def results(experiment, folder):
    for text in folder.glob("*.txt"):
        text.write_text(text.read_text().replace("d0", MARKUP).replace("v0", "\u202ev0"))
    (folder / "=é.arpa").write_text("<script>\n")
    return lmcore.compare(experiment(MODELS, top="learning_curve = [0.2, 0.5]"))


def test_tables_and_records(results, folder):
    table = str(results)
    assert max(map(cell_len, table.split("\n"))) <= 80
    assert f"{results['kn']['perplexity']:.2f}" in table and table.count("broken FAILED") == 1
    assert "<table" in results._repr_html_() and "&lt;b&gt;$" in results._repr_html_()

    frame = pandas.DataFrame(results.records())
    assert len(frame) == 3 * 8 and frame["perplexity_low"].dtype == float
    results.write_csv(folder / "out.csv")
    assert pandas.read_csv(folder / "out.csv")["mrr"].mean() == pytest.approx(frame["mrr"].mean())
    with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows[1]["model"] == "'=1+1"
    assert float(rows[0]["log10"]) == results["kn"]["log10"] < 0


def test_the_report_in_a_browser(results, folder):
    results.write_html(folder / "report.html")
    source = (folder / "report.html").read_text("utf-8")
    assert MARKUP not in source and "\u202e" not in source and "\\u202ev0" in source
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        requests, messages = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto((folder / "report.html").as_uri())
        for summary in page.locator("details:not([open]) summary").all()[::-1]:
            summary.click()
        assert (len(requests), messages) == (1, [])
        assert page.locator("img, script").count() == 0
        assert MARKUP in page.inner_text("body") and "Thesaurus coverage" in page.inner_text("body")
        assert page.locator("figcaption").all_inner_texts() == [
            "Change from the baseline",
            "Thesaurus gain by training size",
            "Thesaurus gain by word frequency",
            "By word frequency",
            "On seen and unseen n-grams",
            "Rank of the true word",
            "Grid of dagan",
            "Learning curve",
        ]
        for width in (1200, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert all(svg.bounding_box()["width"] > 300 for svg in page.locator("svg").all())


def test_a_run_in_which_every_model_fails_still_writes_its_outputs(experiment, folder, cli):
    path = experiment('m = { use = "file", path = "test.txt" }')
    outcome = cli("compare", path, "--html", folder / "r.html", "--csv", folder / "r.csv")
    assert outcome.status == 2 and "m FAILED" in outcome.out
    assert "m failed" in (folder / "r.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["e.toml", "test.txt"])
def test_an_output_may_not_replace_an_input(experiment, folder, cli, name):
    path = experiment('kn = "kneser-ney"')
    before = (folder / name).read_bytes()
    assert "also an input" in cli("compare", path, "--html", folder / name).err
    assert (folder / name).read_bytes() == before


def test_the_demo_keeps_edited_files(folder, cli):
    experiment, report = write_demo(folder / "demo")
    models = [row.smoother.name for row in open_experiment(experiment).rows]
    assert models == ["kneser-ney", "good-turing", "dagan", "similarity", "bursty"]
    edited = '[corpus]\ntrain = "../train.txt"\n[models.mine]\nuse = "absolute"\n'
    experiment.write_text(edited)
    for _ in range(2):  # its own report is replaced
        outcome = cli("demo", folder / "demo")
        assert outcome.status == 0 and "mine" in outcome.out and "is kept" in outcome.err
    assert experiment.read_text() == edited and "mine" in report.read_text("utf-8")
    report.write_text("my own page")
    assert cli("demo", folder / "demo").status == 2
    assert report.read_text() == "my own page"


def test_latex_keeps_names_as_text(experiment, folder, cli):
    names = r"""
    '\input{secret} 5% & $x_1^2$ #~' = "kneser-ney"
    '[1cm] <a|b> "é" --`' = "absolute"
    '*d' = { use = "dagan", grid = { order = [2, 3] } }
    """
    path, tex = experiment(names, top="learning_curve = [0.2]"), folder / "t.tex"
    assert [cli("compare", path, "--latex", tex).status for _ in range(2)] == [0, 0]
    source = tex.read_text("utf-8")
    assert r"\textbackslash{}input\{secret\} 5\% \& \$x\_1" in source and "With none" in source
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    (folder / "p.tex").write_text(r"\documentclass{article}\begin{document}\input{t}\end{document}")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "p.tex"]
    ran = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert ran.returncode == 0, ran.stdout


def test_figures_and_models_go_into_their_folders(experiment, folder, run_json):
    models = '"../kn" = "kneser-ney"\nKN = "absolute"\nd = { use = "dagan", grid.order = [2] }'
    path, out = experiment(models, top='evaluators = "perplexity"'), folder / "new" / "out"
    rows = run_json(path, "--figures", out, "--save-models", out)["models"]
    assert [row["saved_as"] for row in rows.values()] == ["kn.lm", "KN-2.lm", "d-order-2.lm"]
    for row in rows.values():
        saved = lmcore.load(out / row["saved_as"])
        assert saved.evaluate(folder / "test.txt")["log10"] == pytest.approx(row["log10"])
    assert len(list(out.glob("*.lm"))) == 3
    assert (out / "grid-of-d.pdf").read_bytes().startswith(b"%PDF")
    assert (out / "thesaurus-gain-by-word-frequency.png").exists()


def test_a_saved_model_exports_its_words_as_the_text_spelt_them(experiment, folder):
    (folder / "train.txt").write_text("the\u0301 vert\nthe\u0301 noir\n", encoding="utf-8")
    lmcore.compare(experiment('kn = "kneser-ney"'), save_models=folder)
    lmcore.load(folder / "kn.lm").save(folder / "kn.arpa")
    assert "the\u0301" in (folder / "kn.arpa").read_text("utf-8")
