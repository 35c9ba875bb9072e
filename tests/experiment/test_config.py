import pytest

from lmcore.base.errors import InputError
from lmcore.experiment.opening import open_experiment

KN = 'kn = "kneser-ney"'


def faults(path):
    with pytest.raises(InputError) as raised:
        open_experiment(path)
    return str(raised.value)


def test_every_fault_is_reported_at_once_by_path(experiment, cli):
    path = experiment(
        'kn = { use = "kneser-nay" }\n'
        'd = { use = "dagan", ordr = 2, thesaurus = { use = "strong-neighbours", k = true } }\n'
        'g = { use = "absolute", grid = { order = [2, 0], discont = [0.5] } }\n'
        'h = { use = "absolute", grid = { order = 3 }, pick = "yes" }',
        top='baseline = "km"\nevaluators = ["perplexity", "rankng"]\nsead = 1',
        corpus='[corpus]\ntrain = "trian.txt"\ntokenizer = "fra"\norder = 3',
    )
    outcome = cli("compare", path)
    assert (outcome.status, outcome.out) == (2, "")
    reported = dict(line.strip().split(": ", 1) for line in outcome.err.splitlines()[1:])
    expected = {
        "sead": "Did you mean 'seed'?",
        "corpus.train": "Did you mean 'train.txt'?",
        "corpus.tokenizer": "Did you mean 'fr'?",
        "corpus.order": "Move it to the top",
        "evaluators.1": "Did you mean 'ranking'?",
        "models.kn": "Did you mean 'kneser-ney'?",
        "models.d.ordr": "Did you mean 'order'?",
        "models.d.thesaurus.k": "integer",
        "models.g.order": "not 0",
        "models.g.discont": "Did you mean 'discount'?",
        "models.h.grid.order": "should be a list",
        "models.h.pick": "true or false",
        "baseline": "no model 'km'",
    }
    for where, cause in expected.items():
        assert cause in reported[where]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kn = kneser-ney", "go in straight quotes"),
        ("kn = “kneser-ney”", "straight quotes"),
        ('kn = { use = "file", path = "C:\\models\\m.arpa" }', "single quotes"),
        ('kn = { use = "absolute", pick = True }', "lower case"),
        ('kn =\u00a0"absolute"', "=\\xa0"),
        ("[models.léchelle]", "\n  [models.léchelle]"),
        ("kn = " + "[" * 5000, "nested too deep"),
        ("kn = 3", "should name a smoother"),
        ("", "add at least one"),
        ('kn = { use = "absolute", order = [2, 3] }', 'write grid = { "order" = [...] }'),
        ('kn = { use = "absolute", grid = { order = [2, 2] } }', "listed twice"),
        ('kn = { use = "absolute", order = 2, grid = { "order.k" = [2] } }', "no options"),
        (f"kn.grid = {{ a = {list(range(30))}, b = {list(range(30))} }}", "limit of 500"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistyped_file_names_its_cause(experiment, line, cause):
    assert cause in faults(experiment(line))


def test_files_as_windows_saves_them(experiment, cli):
    path = experiment(KN + " # modèle")
    text, clean = path.read_text("utf-8"), open_experiment(path).rows
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert open_experiment(path).rows == clean
    for encoding in ("cp1252", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert "Save the file as UTF-8" in faults(path)
    path.with_suffix(".toml.txt").write_text('[models.kn]\nuse = "kneser-ney"\n')
    assert "End its name in .toml" in cli("compare", path.with_suffix(".toml.txt")).err


def test_names_match_in_either_unicode_form(experiment):
    loaded = open_experiment(experiment('"the\u0301" = "absolute"', top='baseline = "th\u00e9"'))
    assert loaded.settings.baseline == loaded.rows[0].name == "th\u00e9"


def test_globs_are_relative_to_the_file(experiment, folder):
    loaded = open_experiment(experiment(KN, corpus='[corpus]\ntrain = ["t*.txt", "train.txt"]'))
    assert loaded.corpus.train == [folder / "test.txt", folder / "train.txt"]


def test_options_that_a_grid_replaces_are_not_dropped_in_silence(experiment, caplog):
    model = 'd = {{ use = "dagan", grid.thesaurus = ["distributional"], thesaurus = {{ {} }} }}'
    assert open_experiment(experiment(model.format("k = 3"))).smoother().thesaurus.k == 3
    assert not caplog.text
    open_experiment(experiment(model.format('use = "strong-neighbours", k = 3')))
    assert "options are not used" in caplog.text


def test_a_grid_expands_nested_options(experiment):
    loaded = open_experiment(
        experiment(
            'd = { use = "dagan", grid = { thesaurus.k = [3, 6], order = [2, 4] } }\n'
            'e.use = "dagan"\n'
            'e.grid."thesaurus.k" = [5]\n'
            'e.grid.thesaurus = ["strong-neighbours", { use = "strong-neighbours", window = 2 }]',
            top="order = 5",
        )
    )
    found = {
        row.name: (row.smoother.base.order, row.smoother.thesaurus.k, row.smoother.thesaurus.window)
        for row in loaded.rows
    }
    assert found == {
        "d[thesaurus.k=3,order=2]": (2, 3, 1),
        "d[thesaurus.k=3,order=4]": (4, 3, 1),
        "d[thesaurus.k=6,order=2]": (2, 6, 1),
        "d[thesaurus.k=6,order=4]": (4, 6, 1),
        "e[thesaurus.k=5,thesaurus=strong-neighbours]": (5, 5, 1),
        "e[thesaurus.k=5,thesaurus=strong-neighbours window=2]": (5, 5, 2),
    }
    assert loaded.smoother("d[thesaurus.k=6,order=2]").order == 2
    with pytest.raises(InputError, match="is a grid"):
        loaded.smoother("d")
