import random

import pytest
import transformers as hf

from headstart.infra.errors import InputError
from headstart.models.pretrained.escaping import Escaper
from headstart.models.pretrained.respelling import Respelling
from headstart.tasks.example import Example
from tests.toys import fit, kind_of, make, reloaded, texts

FORMS = [
    Example("what state border s0", r"( lambda $0 e ( and ( state:t $0 ) ( next_to:t $0 s0 ) ) )"),
    Example("job in locid0 not in London", r"job ( ANS ) , loc ( ANS , locid0 ) , \+ loc ( ANS , <x> )"),
    Example("the capital of s0", "( capital:c ( capital:t s0 ) )"),
]
TOYS = [
    Example("the c0", "( c0 )"),
    Example("c0", "c0"),
    Example("the c1", "( c1 )"),
    Example("c1 c0", "c1 c0"),
]


@pytest.fixture(scope="module", params=["google-t5/t5-small", "facebook/bart-base"])
def real(request):
    escaper = Escaper(hf.AutoTokenizer.from_pretrained(request.param))
    return escaper, Respelling.fit(FORMS, escaper, constrained=False)


def test_each_word_of_a_training_target_is_one_token_of_its_own(real):
    escaper, respelling = real
    pairs = set()
    for row in FORMS:
        ids = escaper.tokenizer(respelling.write(row).target, add_special_tokens=False)["input_ids"]
        pairs |= set(zip(ids, row.target.split(), strict=True))
    assert len(pairs) == len(dict(pairs)) == len({word for _, word in pairs})
    assert pairs == set(respelling.words)


def test_a_stand_in_is_a_part_of_its_word_where_one_is_free(real):
    written = real[1].write(Example("", "state:t next_to:t capital:c and")).target
    assert written.split() == ["state", "next", "capital", "and"]


def test_a_copied_word_has_the_same_stand_in_on_both_sides_and_other_source_words_stay(real):
    row = real[1].write(Example("job in locid0 not in London state s0", "locid0 s0"))
    place, state = row.target.split()
    assert row.source == f"job in {place} not in London state {state}"
    assert {place, state}.isdisjoint({"locid0", "s0", "London"})


def test_any_target_reads_back_even_with_stand_ins_and_unseen_words(real):
    escaper, respelling = real
    words, draw = [*respelling.in_targets, "unseen:t", "Ä", "</s>", "("], random.Random(0)
    for _ in range(200):
        target = " ".join(draw.choices(words, k=6))
        (ids,) = escaper.encode([respelling.write(Example("", target)).target], target=True)
        assert respelling.read(escaper.decode(ids)) == target


@pytest.mark.parametrize("family", ["t5", "bart"])
def test_a_model_learns_the_targets_and_writes_them_after_saving(family, tiny, tmp_path):
    model = make(tiny(family, respell=True), TOYS)
    assert model.tokenizer.longest(TOYS)[1] == 3 + 1 + (family == "bart")
    assert texts(reloaded(fit(model, TOYS), tmp_path), TOYS) == [row.target for row in TOYS]


def test_the_constraints_hold_against_what_the_model_learned(tiny, tmp_path):
    wrong = [Example(row.source, "( c1") for row in TOYS]
    model = make(tiny("t5", respell=True, constrained=True, beam_size=3), TOYS)
    fit(model, wrong + TOYS[:1] * 2, steps=60)
    learned, allowed = model.score([Example("c0", "( c1"), Example("c0", "( c0 )")])
    assert learned > allowed
    (output,) = reloaded(model, tmp_path).generate([Example("c0", "")])
    words = output.text.split()
    assert "c1" not in words
    assert output.truncated or ("c0" in words and words.count("(") == words.count(")"))


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("t5", {"constrained": True}, "add respell = true"),
        ("t5", {"respell": True, "shots": 2}, "cannot go with shots"),
        ("gpt2", {"respell": True}, "for encoder-decoders"),
    ],
)
def test_settings_that_cannot_work_are_refused(family, settings, message, tiny):
    with pytest.raises(InputError, match=message):
        make(tiny(family, **settings), TOYS)


def test_too_many_words_for_the_vocabulary_are_refused(tiny):
    with pytest.raises(InputError, match="30 different words"):
        make(tiny("t5", respell=True), [Example("a", f"c{number}") for number in range(30)])


def test_export_is_refused(tiny, tmp_path):
    with pytest.raises(InputError, match="stand-ins"):
        kind_of(tiny("t5", respell=True)).export(tmp_path, tmp_path / "out", [])
