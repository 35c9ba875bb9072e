import json
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import lmcore
from lmcore.storage import container
from lmcore.testing import toy_sentences

TEST = toy_sentences(10, seed=2)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "modèle un.lm"
    lmcore.train(toy_sentences(100)).save(path)
    return path


def rewritten(path, target, **changes):
    """A copy with other metadata, and a checksum to match."""
    data = path.read_bytes()
    length = int.from_bytes(data[:8], "little")
    header = json.loads(data[8 : 8 + length])
    metadata = header.pop("__metadata__")
    del metadata["checksum"]
    metadata |= {key: change(metadata[key]) for key, change in changes.items()}
    metadata["checksum"] = container._header_checksum(header, metadata)
    encoded = json.dumps({"__metadata__": metadata, **header}).encode()
    encoded += b" " * (-len(encoded) % 8)
    target.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data[8 + length :])
    return target


def test_the_file_is_safetensors_and_is_mapped(saved):
    lm = lmcore.load(saved)
    assert any(np.array_equal(lm.model.log10, array) for array in load_file(saved).values())
    assert not lm.model.log10.flags.owndata
    assert lm.recipe["smoother"] == {"use": "kneser-ney", "order": 3, "prune": []}


@given(st.floats(0, 1, exclude_max=True))
def test_a_cut_file_is_refused(saved, share):
    data = saved.read_bytes()
    (path := saved.with_name("cut.lm")).write_bytes(data[: int(share * len(data))])
    with pytest.raises(lmcore.InputError, match=r"cut short|empty|not an lmcore file"):
        lmcore.load(path)


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_a_flipped_bit_never_changes_a_score(saved, share, bit):
    data = bytearray(saved.read_bytes())
    data[int(share * len(data))] ^= 1 << bit
    (path := saved.with_name("flipped.lm")).write_bytes(data)
    with suppress(lmcore.InputError):
        assert (
            lmcore.load(path).score_many(TEST).tolist()
            == lmcore.load(saved).score_many(TEST).tolist()
        )


@given(st.sampled_from(["words", "children"]), st.integers(0, 2**32))
def test_no_trie_makes_scoring_read_outside_its_arrays(saved, name, seed):
    """Even with checksums that match. Under test, such a read raises IndexError."""
    lm, random = lmcore.load(saved), np.random.default_rng(seed)
    array = getattr(lm.model.trie, name).copy()
    values = random.integers(0, random.choice([len(array) * 2, 2**32]), 50).astype(array.dtype)
    array[random.integers(len(array), size=50)] = values
    setattr(lm.model.trie, name, array)
    lm.save(path := saved.with_name("crafted.lm"))
    crafted = lmcore.load(path)
    assert len(crafted.score_many(TEST)) == len(TEST)
    with suppress(lmcore.InputError):
        assert crafted.distributions(TEST).shape == (len(TEST), len(lm.vocabulary))


def test_newer_foreign_and_unknown_files(saved, tmp_path):
    with pytest.raises(lmcore.InputError, match="format version 99"):
        lmcore.load(rewritten(saved, tmp_path / "new.lm", format_version=lambda _: "99"))
    tree = {"tree": lambda text: text.replace('"backoff", "fields"', '"os.system", "fields"')}
    with pytest.raises(lmcore.InputError, match="plugin that defines it"):
        lmcore.load(rewritten(saved, tmp_path / "other.lm", **tree))
    save_file({"weights": np.zeros(3)}, tmp_path / "tensor.lm")
    (tmp_path / "text.lm").write_text("some text that is no model at all")
    for name in ("tensor.lm", "text.lm"):
        with pytest.raises(lmcore.InputError, match="not an lmcore file"):
            lmcore.load(tmp_path / name)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(saved, tmp_path, monkeypatch, failure):
    (target := tmp_path / "m.lm").write_bytes(old := saved.read_bytes())
    lm, pieces = lmcore.load(saved), container._pieces

    def failing(array):
        if len(list(tmp_path.iterdir())) > 1:
            raise failure
        return pieces(array)

    monkeypatch.setattr(container, "_pieces", failing)
    with pytest.raises((KeyboardInterrupt, lmcore.LmcoreError)):
        lm.save(target)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


def test_saving_over_a_mapped_file_leaves_its_reader_whole(tmp_path):
    lmcore.train(["a b"]).save(tmp_path / "m.lm")
    old = lmcore.load(tmp_path / "m.lm")
    lmcore.train(["c"]).save(tmp_path / "m.lm")
    assert old.score("a b") == lmcore.train(["a b"]).score("a b")


def test_checksums_of_pieces_combine_to_those_of_whole_arrays(monkeypatch):
    monkeypatch.setattr(container, "_BLOCK", 7)
    arrays = [np.arange(100), np.zeros(0), np.ones((3, 5), np.float32)]
    assert container._checksums(arrays) == [zlib.crc32(array.tobytes()) for array in arrays]


def test_damage_in_a_large_array_is_found_unless_one_opts_out(tmp_path):
    container.write(path := tmp_path / "m.lm", np.ones(70 << 20, np.uint8))
    with path.open("r+b") as file:
        file.seek(69 << 20)
        file.write(bytes(4096))
    with pytest.raises(lmcore.InputError, match="damaged"):
        container.read(path)
    assert not container.read(path, verify=False).all()


def test_the_flags_that_opt_out(cli, saved, tmp_path):
    data = bytearray(saved.read_bytes())
    data[data.index(lmcore.load(saved).model.log10.tobytes())] ^= 1
    (path := tmp_path / "m.lm").write_bytes(data)
    with pytest.raises(lmcore.InputError, match="damaged"):
        lmcore.load(path)
    assert cli("predict", path, "d0", "--no-verify", "--no-copy").out
