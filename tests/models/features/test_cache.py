import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
import transformers

from headstart.infra.errors import HeadstartError
from headstart.models.features import cache as module
from headstart.models.features.cache import FeatureCache
from headstart.models.features.settings import FeatureSettings
from headstart.models.features.transformer import TransformerFiles
from headstart.tasks.example import Example
from headstart.testing import build
from tests.toys import LSTM, kind_of

SENTENCES = [["which", "state"], ["a"], ["state", "a", "b"], ["a", "b"]]


@pytest.fixture
def make(tiny):
    return lambda seed=0, folder=None: FeatureCache(
        FeatureSettings(checkpoint=str(folder or tiny("bert"))), seed, "cpu"
    )


@pytest.fixture
def work(monkeypatch):
    """Records each model loaded and each batch encoded, and is interrupted after `limit` batches."""
    record = SimpleNamespace(models=[], batches=[], limit=None)
    load = TransformerFiles.load

    def recording(self, *arguments):
        encoder = load(self, *arguments)
        record.models.append(weakref.ref(encoder.model))

        def encode(batch):
            if len(record.batches) == record.limit:
                raise KeyboardInterrupt
            record.batches.append([list(sentence) for sentence in batch])
            return encoder(batch)

        return encode

    monkeypatch.setattr(TransformerFiles, "load", recording)
    return record


def test_lookup_joins_sentences_in_the_order_given(make):
    cache = make()
    asked = [*SENTENCES, [], SENTENCES[0]]
    found = cache.lookup(asked)
    assert found.shape == (10, cache.layers, cache.width) == (10, 2, 16)
    assert found.dtype == torch.float32
    assert torch.equal(found, torch.cat([cache.lookup([sentence]) for sentence in asked]))
    found.zero_()
    assert cache.lookup(asked).any()


def test_a_string_is_not_taken_for_a_sentence(make):
    with pytest.raises(TypeError, match="sequence of words"):
        make().lookup(["which", "state"])


def test_a_warm_cache_serves_every_seed_without_the_encoder(make, work, monkeypatch):
    cold = make()
    expected = cold.lookup(SENTENCES)
    assert [model() for model in work.models] == [None]
    monkeypatch.delattr(TransformerFiles, "shape")
    assert torch.equal(make(seed=1).lookup(SENTENCES), expected)
    assert len(work.models) == 1


def test_only_missing_sentences_are_computed(make, work):
    make().prepare(iter(SENTENCES[:3]))
    make().lookup(SENTENCES + SENTENCES)
    assert work.batches[1:] == [[SENTENCES[3]]]


def test_changed_weights_in_the_same_folder_are_another_model(make, tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    before = make(folder=folder).lookup(SENTENCES)
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4096] + bytes(4096))
    assert not torch.allclose(make(folder=folder).lookup(SENTENCES), before)


def test_an_interruption_keeps_whole_shards_and_features_ignore_batch_mates(
    make, work, cache_folder, monkeypatch
):
    expected = make().lookup(SENTENCES)
    shutil.rmtree(cache_folder)
    monkeypatch.setattr(module, "_BATCH_WORDS", 1)
    monkeypatch.setattr(module, "_SHARD_BYTES", 3 * 2 * 16 * 4)  # Three words.
    work.batches, work.limit = [], 3
    with pytest.raises(KeyboardInterrupt):
        make().prepare(SENTENCES)
    (folder,) = (cache_folder / "features").iterdir()
    assert len(list(folder.glob("*shard*"))) == 4
    leftovers = [folder / "shard-0.npy", folder / ".shard-1.npy.0.partial"]
    for path in leftovers:
        path.write_bytes(b"from a killed process")
    work.batches, work.limit = [], None
    torch.testing.assert_close(make().lookup(SENTENCES), expected)
    assert work.batches == [[["which", "state"]], [["a"]]]
    assert not any(path.exists() for path in leftovers)


def test_rival_writers_compute_each_sentence_once(make, work):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda cache: cache.lookup(SENTENCES), [make(), make()])
    assert torch.equal(first, second)
    assert len(work.models) == 1


@pytest.mark.parametrize("weights", ["pretrained", "random"])
def test_the_global_random_state_is_left_alone(tiny, weights):
    settings = FeatureSettings(checkpoint=str(tiny("bert")), weights=weights)
    state = torch.get_rng_state()
    FeatureCache(settings, 5, "cpu").lookup(SENTENCES)
    assert torch.equal(torch.get_rng_state(), state)


def test_the_callers_precision_does_not_reach_the_features(make, cache_folder):
    expected = make().lookup(SENTENCES)
    shutil.rmtree(cache_folder)
    matmul = torch.backends.mkldnn.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        with torch.autocast("cpu", torch.bfloat16):
            assert torch.equal(make().lookup(SENTENCES), expected)
        assert matmul.fp32_precision == "bf16"
    finally:
        matmul.fp32_precision = before


def test_a_read_only_cache_is_read_and_new_features_go_elsewhere(
    make, work, cache_folder, tmp_path, monkeypatch
):
    make().prepare(SENTENCES[:3])
    before = sorted(cache_folder.rglob("*"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own"))
    (folder,) = (cache_folder / "features").iterdir()
    folder.chmod(0o555)
    make().lookup(SENTENCES)
    folder.chmod(0o755)
    assert work.batches[1:] == [[SENTENCES[3]]]
    assert sorted(cache_folder.rglob("*")) == before
    assert list((tmp_path / "own").rglob("*.npy"))


def test_a_full_disk_is_reported_before_the_work(make, work, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
    with pytest.raises(HeadstartError, match="GB is free"):
        make().prepare(SENTENCES)
    assert work.models == []


@pytest.mark.parametrize("suffix", ["npy", "json"])
def test_a_damaged_shard_is_reported(make, cache_folder, suffix):
    make().prepare(SENTENCES)
    (path,) = cache_folder.rglob(f"shard-*.{suffix}")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(HeadstartError, match="Delete"):
        make().lookup(SENTENCES)


def test_draws_have_the_dropout_of_plain_transformers_whatever_was_cached_before(tiny, cache_folder):
    def draws():
        return FeatureCache(FeatureSettings(checkpoint=str(tiny("bert")), dropout_draws=2), 0, "cpu").draws

    first, second = (each.lookup(SENTENCES) for each in draws())
    shutil.rmtree(cache_folder)
    assert torch.equal(torch.cat([draws()[0].lookup([sentence]) for sentence in SENTENCES]), first)
    assert not torch.allclose(first, second)
    # Two passes of the model in training mode differ by as much as two draws do.
    model = transformers.AutoModel.from_pretrained(tiny("bert")).train()
    ids = transformers.AutoTokenizer.from_pretrained(tiny("bert"))(["state a b"] * 200, return_tensors="pt")
    one, other = (model(**ids).last_hidden_state.detach() for _ in range(2))
    assert (first - second)[:, -1].std().item() == pytest.approx((one - other).std().item(), rel=0.4)


def test_a_parser_trains_on_every_draw_and_is_evaluated_without_dropout(tiny):
    def inputs(draws, training):
        model = build(kind_of(LSTM | {"features": {"checkpoint": str(tiny("bert")), "dropout_draws": draws}}))
        encoder, batch = model.network.train(training).encoder, model.encode([Example("which state", "a")])
        return {tuple(encoder(batch)[1][0][0, 0, -16:].tolist()) for _ in range(30)}

    clean, noisy = inputs(0, training=True), inputs(3, training=True)
    assert (len(clean), len(noisy), len(clean | noisy)) == (1, 3, 4)
    assert inputs(3, training=False) == clean
