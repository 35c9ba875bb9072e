"""Other packages on lmcore's models, with no kenlm module. `make decoders` installs them."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lmcore
import lmcore.kenlm

HERE = Path(__file__).parent
TEXT = ["the cat sat", "the cat ran", "a cot sank", "a cot"] * 20
WORDS = sorted({word for line in TEXT for word in line.split()})
LABELS = ["", " ", *sorted(set("".join(WORDS)))]


def needs(module):
    return pytest.importorskip(module, reason=f"needs {module}: make decoders")


def heard(text):
    """Log-probabilities of frames that spell a text, in which ? is as much an a as an o."""
    frames = np.full((len(text), len(LABELS)), 1e-6, np.float32)
    for frame, character in zip(frames, text, strict=True):
        frame[[LABELS.index(each) for each in character.replace("?", "ao")]] = 1
    return np.log(frames / frames.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(("smoother", "name"), [("kneser-ney", "m.bin"), ("bursty", "m.lm")])
def test_pyctcdecode_settles_a_vowel_by_the_word_before(tmp_path, smoother, name):
    needs("pyctcdecode")
    lmcore.train(TEXT, valid=TEXT[:8], smoother=smoother).save(tmp_path / name)
    (tmp_path / "labels.json").write_text(json.dumps(LABELS))
    np.savez(tmp_path / "frames.npz", one=heard("the c?t"), two=heard("a c?t"))
    command = [sys.executable, HERE / "transcribe.py", name, "labels.json", "frames.npz"]
    assert subprocess.check_output(command, cwd=tmp_path) == b"one\tthe cat\ntwo\ta cot\n"


def test_espnet_s_scorer_gives_the_model_s_distribution(tmp_path, monkeypatch):
    torch, _ = needs("torch"), needs("espnet")
    monkeypatch.setitem(sys.modules, "kenlm", None)  # so that `install` is undone
    lmcore.kenlm.install()
    from espnet.nets.scorers.ngram import NgramFullScorer

    (lm := lmcore.train(TEXT)).save(tmp_path / "m.lm")
    scorer, speech = NgramFullScorer(str(tmp_path / "m.lm"), [*WORDS, "<eos>"]), torch.zeros(1)
    ids, state = [len(WORDS), WORDS.index("the"), WORDS.index("cat")], scorer.init_state(speech)
    for length, history in enumerate(["", "the", "the cat"], 1):
        scores, state = scorer.score(torch.tensor(ids[:length]), state, speech)
        expected = lm.distribution(history)[lm.vocabulary.ids([*WORDS, "</s>"])]
        assert 10 ** scores.numpy() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("sound", "text"), [("the c?t ", "the cat"), ("a c?t ", "a cot")])
def test_flashlight_settles_a_vowel_by_the_word_before(sound, text):
    fl = needs("flashlight.lib.text.decoder")
    lm = lmcore.train(TEXT)
    adapter = runpy.run_path(HERE / "flashlight_lm.py")["LmcoreLM"](lm, WORDS)
    trie = fl.Trie(len(LABELS), 1)
    for index, word in enumerate(WORDS):
        trie.insert([LABELS.index(character) for character in word + " "], index, 0)
    trie.smear(fl.SmearingMode.MAX)
    options = fl.LexiconDecoderOptions(20, 20, 50, 1, 0, -np.inf, 0, False, fl.CriterionType.CTC)
    decoder = fl.LexiconDecoder(options, trie, adapter, 1, 0, -1, [], False)
    frames = heard(sound)
    best = decoder.decode(frames.ctypes.data, *frames.shape)[0]
    assert " ".join(WORDS[index] for index in best.words if index >= 0) == text
    assert best.lmScore == pytest.approx(lm.score(text), abs=1e-5)


def test_fusion_makes_an_untrained_network_write_the_text():
    torch, transformers = needs("torch"), needs("transformers")
    example, tokenizer = runpy.run_path(HERE / "logits_processor.py"), transformers.ByT5Tokenizer()
    fusion = example["NgramFusion"](example["train"](tokenizer, TEXT, order=6), tokenizer, weight=5)
    torch.manual_seed(0)
    sizes = {"vocab_size": 400, "n_embd": 8, "n_layer": 1, "n_head": 1}
    config = transformers.GPT2Config(**sizes, bos_token_id=1, eos_token_id=1, pad_token_id=0)
    prompt = tokenizer("the cat r", add_special_tokens=False, return_tensors="pt")
    network = transformers.GPT2LMHeadModel(config).eval()
    ids = network.generate(**prompt, logits_processor=[fusion], max_new_tokens=9)
    assert tokenizer.decode(ids[0]) == "the cat ran</s>"
    added = fusion(prompt["input_ids"], torch.zeros(1, 400))
    assert (added / 5).exp().sum().item() == pytest.approx(1, abs=1e-4)
