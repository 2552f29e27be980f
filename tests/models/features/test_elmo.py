import json
import shutil
import sys

import pytest
import torch

from headstart.infra.errors import InputError
from headstart.models.features import elmo_files
from headstart.models.features.cache import FeatureCache, check_features
from headstart.models.features.elmo import Elmo, character_ids
from headstart.models.features.elmo_files import read_options, read_weights
from headstart.models.features.settings import FeatureSettings
from tests.tasks.parsing.loopback import serving

h5py = pytest.importorskip("h5py")


@pytest.fixture
def folder(shared):
    return shared / "elmo"


def load(folder):
    options = read_options(folder / "options.json")
    return Elmo(options, read_weights(folder / "lm_weights.hdf5", options))


def settings(folder, **changes):
    files = {"elmo_options": folder / "options.json", "elmo_weights": folder / "lm_weights.hdf5"}
    return FeatureSettings(checkpoint="elmo", **{key: str(value) for key, value in (files | changes).items()})


def expected_top_layer(folder, row, batch):
    with h5py.File(folder / f"lm_embeddings_{row}.hdf5", locking=False) as file:
        return torch.cat(list(torch.from_numpy(file[str(batch)][...])), dim=1).float()


def close(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("listing", ["sentences.json", "no_skip/lm_embeddings_sentences.json"])
def test_the_top_layer_matches_the_reference(folder, listing):
    model = (folder / listing).parent
    elmo, state = load(model), None
    for batch, texts in enumerate(zip(*json.loads((folder / listing).read_bytes()), strict=True)):
        found, state = elmo([text.split() for text in texts], state)
        for row, layers in enumerate(found):
            close(layers[:, -1], expected_top_layer(model, row, batch))


def test_word_vectors_match_the_reference_and_fill_layer_0(folder):
    words = (folder / "vocab_test.txt").read_text(encoding="utf-8").strip().split("\n")
    with h5py.File(folder / "elmo_token_embeddings.hdf5", locking=False) as file:
        expected = torch.from_numpy(file["embedding"][...])
    close(load(folder).embed(words), expected)
    close(FeatureCache(settings(folder), 0, "cpu").lookup([words[:20]])[:, 0], expected[:20].repeat(1, 2))


def test_character_ids():
    assert character_ids("café", 50) == [258, 99, 97, 102, 195, 169, 259] + [260] * 43
    assert character_ids("</S>", 50) == [258, 257, 259] + [260] * 47
    assert character_ids("a" * 47 + "éé", 50) == [258] + [97] * 47 + [195, 259]
    assert character_ids("a\ud800", 5) == [258, 97, 259, 260, 260]


def test_cached_features_start_from_zero_state_whatever_came_before(folder):
    lists = json.loads((folder / "sentences.json").read_bytes())
    cache = FeatureCache(settings(folder), 0, "cpu")
    cache.prepare(text.split() for texts in lists for text in texts)
    assert (cache.layers, cache.width) == (3, 32)
    for row, texts in enumerate(lists):
        close(cache.lookup([texts[0].split()])[:, -1], expected_top_layer(folder, row, 0))


def test_the_official_model_and_other_urls_are_downloaded(folder, monkeypatch):
    stem = "/2x4096_512_2048cnn_2xhighway/elmo_2x4096_512_2048cnn_2xhighway"
    files = {f"{stem}_options.json": "options.json", f"{stem}_weights.hdf5": "lm_weights.hdf5"}
    expected = FeatureCache(settings(folder), 0, "cpu").identity
    with serving({url: (folder / name).read_bytes() for url, name in files.items()}) as server:
        monkeypatch.setattr(elmo_files, "BASE_URL", server.url)
        check_features(FeatureSettings(checkpoint="elmo"))
        assert server.sent == [f"{stem}_options.json"]
        options, weights = (server.url + url for url in files)
        for chosen in (
            FeatureSettings(checkpoint="elmo"),
            settings(folder, elmo_options=options, elmo_weights=weights),
        ):
            cache = FeatureCache(chosen, 0, "cpu")
            assert cache.identity == expected
            assert cache.lookup([["a", "word"]]).shape == (2, 3, 32)


def test_the_random_control_is_seeded_and_needs_no_weights(folder, cache_folder):
    control = FeatureSettings(checkpoint="elmo", elmo_options=str(folder / "options.json"), weights="random")
    sentence = [["a", "b", "a"]]
    first, other = (FeatureCache(control, seed, "cpu").lookup(sentence) for seed in (0, 1))
    shutil.rmtree(cache_folder)
    assert torch.equal(FeatureCache(control, 0, "cpu").lookup(sentence), first)
    assert not torch.allclose(first, other)
    assert not torch.allclose(first, FeatureCache(settings(folder), 0, "cpu").lookup(sentence))
    assert not torch.allclose(first[0, -1], first[2, -1])


@pytest.mark.parametrize("change", [{"dim": 32}, {"n_layers": 1}, {"n_layers": 3}])
def test_options_of_another_model_are_refused(folder, tmp_path, change):
    options = json.loads((folder / "options.json").read_bytes())
    options["lstm"] |= change
    (tmp_path / "options.json").write_text(json.dumps(options))
    with pytest.raises(InputError, match="does not fit"):
        check_features(settings(folder, elmo_options=tmp_path / "options.json"))


@pytest.mark.parametrize(
    ("key", "file", "message"),
    [
        ("elmo_weights", "absent", "no file"),
        ("elmo_weights", "options.json", "not a readable HDF5"),
        ("elmo_options", "lm_weights.hdf5", "not an ELMo options file"),
    ],
)
def test_wrong_files_are_refused(folder, key, file, message):
    with pytest.raises(InputError, match=message):
        check_features(settings(folder, **{key: folder / file}))


def test_without_h5py_the_message_names_the_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"headstart\[elmo\]"):
        check_features(settings(folder))
