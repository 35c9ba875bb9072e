"""The source `pretrained`, on tiny models made here."""

import json
import sys

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants

import lmcore
from lmcore import InputError, SimilaritySource, Training
from lmcore.text.reader import read_corpus
from lmcore_thesauri.pretrained import source as module
from lmcore_thesauri.pretrained.files import SHARDS, TOKENIZER, WEIGHTS, ModelFiles
from lmcore_thesauri.pretrained.pieces import Pieces

PIECES = ["[UNK]", "tea", "coffee", "milk", "cat", "dog", "Paris", "par", "##is", "##s", "the"]
TABLE = np.random.default_rng(0).integers(-64, 64, (len(PIECES), 6)).astype(np.float32) / 16
TABLE[2] = TABLE[1] + 0.125
TEXT = ["the tea the coffee", "the cats dog paris milk 茶"]
COMMIT = "a" * 40


def write_weights(path, table=TABLE, name="wte.weight", kind="F32"):
    data = {
        "F32": table,
        "F16": table.astype("<f2"),
        "BF16": (table.view("<u4") >> 16).astype("<u2"),
        "I8": np.zeros(table.shape, "i1"),
    }[kind].tobytes()
    header = {
        "wpe.weight": {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]},
        name: {"dtype": kind, "shape": table.shape, "data_offsets": [8, 8 + len(data)]},
    }
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + bytes(8) + data)


def write_tokenizer(folder, model, **parts):
    empty = dict.fromkeys(["normalizer", "pre_tokenizer", "post_processor", "decoder"])
    document = {"version": "1.0", "added_tokens": [], **empty, **parts, "model": model}
    (folder / TOKENIZER).write_text(json.dumps(document), encoding="utf-8")


def write_model(folder, pieces=PIECES, table=TABLE):
    folder.mkdir(parents=True)
    model = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {piece: number for number, piece in enumerate(pieces)},
    }
    write_tokenizer(folder, model, pre_tokenizer={"type": "BertPreTokenizer"})
    write_weights(folder / WEIGHTS, table)
    return folder


@pytest.fixture
def tiny(tmp_path):
    return write_model(tmp_path / "tiny")


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))


def pretrained(model, **options):
    return SimilaritySource.parse({"use": "pretrained", "model": str(model), **options})


def built(model, text=TEXT):
    return pretrained(model).build(Training(read_corpus(text)))


def test_cosines_match_a_plain_computation(tiny, monkeypatch):
    monkeypatch.setattr(module, "DIMENSIONS", 3)
    monkeypatch.setattr(module, "_BLOCK", 2)
    row = dict(zip(PIECES, TABLE, strict=True))
    vectors = {word: row[word] for word in ("the", "tea", "coffee", "dog", "milk")}
    vectors |= {"paris": row["Paris"], "cats": (row["cat"] + 2.5 * row["##s"]) / 3.5}
    centred = np.array(list(vectors.values())) - np.mean(list(vectors.values()), axis=0)
    cut = centred @ np.linalg.svd(centred)[2][:3].T
    cut /= np.linalg.norm(cut, axis=1, keepdims=True)
    thesaurus = built(tiny)
    for word, cosines in zip(vectors, cut @ cut.T, strict=True):
        wanted = {w: c for w, c in zip(vectors, cosines, strict=True) if c > 0 and w != word}
        assert dict(thesaurus.neighbours(word)) == pytest.approx(wanted, abs=1e-4)
    assert thesaurus.neighbours("茶") == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("bert.embeddings.word_embeddings.weight", "F32"),
        ("transformer.wte.weight", "F16"),
        ("shared.weight", "F32"),
        ("model.embed_tokens.weight", "BF16"),
        ("lm_head.weight", "F32"),
    ],
)
def test_each_family_and_kind_of_number(tiny, name, kind):
    write_weights(tiny / WEIGHTS, name=name, kind=kind)
    assert (ModelFiles(tiny).table()[:] == TABLE).all()


def test_a_space_mark_with_the_unknown_piece_is_no_word(tiny):
    model = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["▁", -2], ["▁a", -1]]}
    marks = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    write_tokenizer(tiny, model, pre_tokenizer=marks)
    assert Pieces(tiny / TOKENIZER, 3).of(["a", "茶", "a茶"]) == [[2], [], [2]]


def test_a_tokeniser_that_adds_the_space_is_not_given_another(tiny):
    model = {"type": "BPE", "vocab": {"▁": 0, "a": 1, "▁a": 2}, "merges": ["▁ a"]}
    steps = [
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    ]
    write_tokenizer(tiny, model, normalizer={"type": "Sequence", "normalizers": steps})
    assert Pieces(tiny / TOKENIZER, 3).of(["a"]) == [[2]]


def test_a_cached_model_works_offline_and_records_its_commit(tmp_path, tiny):
    cached = tmp_path / "hub" / "models--some--tiny"
    write_model(cached / "snapshots" / COMMIT)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(COMMIT)
    source = pretrained("some/tiny")
    assert source.recipe()["revision"] == COMMIT and source.uses_outside_text()
    assert built("some/tiny").neighbours("tea") == built(tiny).neighbours("tea") != []


def test_only_the_shard_with_the_embeddings_is_downloaded(tmp_path, monkeypatch):
    remote, fetched = write_model(tmp_path / COMMIT), set()
    (remote / WEIGHTS).rename(remote / "two.safetensors")
    shards = {"lm_head.weight": "one.safetensors", "wte.weight": "two.safetensors"}
    (remote / SHARDS).write_text(json.dumps({"weight_map": shards}))

    class Missing(Exception):
        pass

    def download(model, name, revision):
        fetched.add((model, name))
        if not (remote / name).exists():
            raise Missing
        return str(remote / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.errors, "RemoteEntryNotFoundError", Missing)
    assert built("some/tiny").neighbours("tea")[0][0] == "coffee"
    assert fetched == {("some/tiny", n) for n in (TOKENIZER, WEIGHTS, SHARDS, "two.safetensors")}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: (m / TOKENIZER).unlink(), "has no tokenizer.json"),
        (lambda m: (m / TOKENIZER).write_text("{"), "cannot be read as a tokeniser"),
        (lambda m: (m / WEIGHTS).rename(m / "pytorch_model.bin"), "has no model.safetensors"),
        (lambda m: (m / WEIGHTS).write_bytes((m / WEIGHTS).read_bytes()[:-9]), "is damaged"),
        (lambda m: (m / WEIGHTS).rename(m / SHARDS), "does not name the safetensors file"),
        (lambda m: write_weights(m / WEIGHTS, name="conv.weight"), "no table of input"),
        (lambda m: write_weights(m / WEIGHTS, kind="I8"), "not quantised"),
        (lambda m: write_weights(m / WEIGHTS, TABLE[:4]), "more pieces than"),
        (lambda m: write_weights(m / WEIGHTS, TABLE * np.nan), "not finite"),
    ],
)
def test_a_faulty_model(tiny, damage, message):
    damage(tiny)
    with pytest.raises(InputError, match=message):
        built(tiny)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("some/other", "not in the cache and cannot be downloaded"),
        ("no such/na/me", "neither a folder nor a Hugging Face model"),
        ("./missing", "does not exist"),
    ],
)
def test_a_model_that_cannot_be_found(model, message):
    with pytest.raises(InputError, match=message):
        pretrained(model)


def test_without_the_extra(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(InputError, match="needs the 'pretrained' extra"):
        built(tiny)


def test_a_folder_is_found_beside_the_experiment_and_listed(tiny):
    source = SimilaritySource.parse({"use": "pretrained", "model": "tiny"}, folder=tiny.parent)
    assert source.paths() == [tiny]


def test_a_saved_model_needs_neither_the_folder_nor_its_path(tiny, tmp_path):
    lm = lmcore.train(TEXT * 9, 2, "similarity", thesaurus=pretrained(tiny), new_words=2)
    lm.save(saved := tmp_path / "m.lm")
    tiny.rename(tmp_path / "gone")
    assert str(tmp_path).encode() not in saved.read_bytes()
    assert lmcore.load(saved).score("the tea") == lm.score("the tea")


def test_show_with_and_without_text(cli, tiny, tmp_path):
    (text := tmp_path / "text.txt").write_text("\n".join(TEXT), encoding="utf-8")
    for flags in (), ("--text", text):
        shown = cli("thesaurus", "show", f"pretrained:{tiny}", "tea", "cats", "--json", *flags)
        lists = json.loads(shown.out)
        assert lists["tea"][0][0] == "coffee" and lists["cats"]


def test_new_words_are_whole_words_of_the_language_of_the_text(tmp_path):
    ours, theirs = ([c + a + b for a in "abcdefgh" for b in "abcdefgh"] for c in "ot")
    pieces = ["[UNK]", *theirs, *ours, "##ing"]
    table = np.random.default_rng(0).normal(size=(len(pieces), 6)).astype(np.float32)
    table[1 + len(theirs) :, 0] += 12
    source = pretrained(write_model(tmp_path / "two", pieces, table))
    data = Training(read_corpus([" ".join(ours[:32])]))
    new = source.new_words(data, 1000)
    assert len(new) > 20 and set(new) <= set(ours[32:])
    assert source.new_words(data, 5) == new[:5]
