"""Scores of sentences, against plain loops over transformers' own modules and against minicons' figures."""

import math
import random
import re

import pytest
import torch
import transformers as hf
from tokenizers import processors
from tokenizers.pre_tokenizers import ByteLevel

import headstart
from headstart.api.loading import open_scorer
from headstart.evaluation.progress import Monitor, Resumable
from headstart.infra.errors import HeadstartError, InputError
from headstart.models import matmul
from headstart.models.batch import Batch
from headstart.models.words.subwords import BPETokenizer
from headstart.tasks.example import Example
from tests.checkpoints import PIECES, WORDS, byte_tokenizer
from tests.toys import CPU, kind_of, make, write_study

SENTENCES = ["the yak has eaten.", "the newts  has eaten der Esel", "yak, Hund"]
_DRAW = random.Random(0)
MANY = [" ".join(_DRAW.choices([*WORDS[:4], "yaks"], k=_DRAW.randint(1, 14))) for _ in range(90)]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}


def saved(folder, tokenizer, auto_class, model_type, **config):
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **config)
    module = auto_class.from_config(config).eval()
    for parameter in module.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    tokenizer.save_pretrained(folder)
    module.save_pretrained(folder)
    return str(folder)


def causal(folder, tokenizer, model_type="gpt2", **config):
    return saved(
        folder,
        tokenizer,
        hf.AutoModelForCausalLM,
        model_type,
        **config or {"n_embd": 16, "n_head": 2, "n_layer": 1},
    )


def wordpiece():
    pieces = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *dict.fromkeys(map(str.lower, WORDS)),
        *".,a",
        "##s",
    ]
    return hf.BertTokenizer(vocab={token: at for at, token in enumerate(pieces)})


def masked(folder, family="bert"):
    special = "<s>", "<pad>", "</s>", "<unk>", "<mask>"
    tokenizer = byte_tokenizer(hf.RobertaTokenizer, *special) if family == "roberta" else wordpiece()
    sizes = {"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 16} if family == "distilbert" else SIZES
    return saved(folder, tokenizer, hf.AutoModelForMaskedLM, family, max_position_embeddings=32, **sizes)


@torch.no_grad()
def next_tokens(module, ids):
    """The log-probabilities after each token of one row, and those of its own tokens after the first."""
    log_probs = module(torch.tensor([ids]), use_cache=False).logits[0].log_softmax(-1)
    return log_probs, log_probs[range(len(ids) - 1), ids[1:]].tolist()


def token_scores(model, sentences, **options):
    return [[token.log_prob for token in each.tokens] for each in model.score_sentences(sentences, **options)]


def near(rows, tolerance=1e-4):
    return [pytest.approx(row, abs=tolerance) for row in rows]


@pytest.mark.parametrize(
    ("family", "tree"),
    [("gpt2", True), ("llama", True), ("mistral", False), ("gpt_neo", False), ("mamba", None)],
)
def test_the_check_decides_who_shares_beginnings_and_the_scores_are_those_of_a_loop(tiny, family, tree):
    model = open_scorer(tiny(family)["checkpoint"])
    module, tokenizer = model.network.module, model.tokenizer.inner
    sentences = [*MANY, MANY[0], " ".join(["yak"] * 140)] if tree is not None else MANY[:5]
    found = token_scores(model, sentences)
    assert model.network.shortcuts.get("tree of 128") is tree
    assert found[::7] == near(next_tokens(module, [0, *tokenizer.encode(text)])[1] for text in sentences[::7])


def test_a_shared_beginning_is_computed_once_and_nothing_is_padded(tiny, monkeypatch):
    model = open_scorer(tiny("gpt2")["checkpoint"])
    expected = token_scores(model, MANY, spaces=False)
    rows = [(0, *model.tokenizer.inner.encode(text)) for text in MANY]
    nodes, read = len({row[:end] for row in rows for end in range(1, len(row))}), []
    logits_at = model.network.logits_at
    monkeypatch.setattr(model.network, "logits_at", lambda *given: read.append(given) or logits_at(*given))
    assert token_scores(model, MANY, spaces=False) == expected
    assert sum(len(cells) for _, cells, _ in read) == nodes
    assert sum(ids.numel() for ids, _, _ in read) < 1.15 * nodes


def test_slices_of_the_vocabulary_and_onednn_change_no_score(tiny, monkeypatch):
    model = open_scorer(tiny("gpt2")["checkpoint"])
    whole = [[word.log_prob for word in each.by_word()] for each in model.score_sentences(SENTENCES)]
    monkeypatch.setattr("headstart.models.pretrained.wrapping._WORDS_AT_ONCE", 50)
    monkeypatch.setattr(matmul, "prefers_onednn", torch.backends.mkldnn.is_available)
    monkeypatch.setattr(matmul, "_MANY", 0)
    assert [[word.log_prob for word in each.by_word()] for each in model.score_sentences(SENTENCES)] == near(
        whole
    )


def test_logits_that_are_capped_or_hooked_come_from_the_model_itself(tiny, tmp_path):
    tokenizer = byte_tokenizer(hf.GPT2Tokenizer, "<|endoftext|>")
    sizes = SIZES | {"num_key_value_heads": 1, "head_dim": 8, "final_logit_softcapping": 1.0}
    capped, hooked = (
        open_scorer(causal(tmp_path, tokenizer, "gemma2", **sizes)),
        open_scorer(tiny("gpt2")["checkpoint"]),
    )
    token_scores(hooked, MANY)
    hooked.network.module.lm_head.register_forward_hook(lambda _, __, logits: 2 * logits)
    for model in (capped, hooked):
        expected = [next_tokens(model.network.module, [0, *tokenizer.encode(text)])[1] for text in MANY[:5]]
        assert token_scores(model, MANY)[:5] == near(expected)


def test_a_word_gains_the_space_after_it_and_gives_up_the_one_before(tiny):
    model = open_scorer(tiny("gpt2")["checkpoint"])
    tokenizer = model.tokenizer.inner
    log_probs, own = next_tokens(model.network.module, [0, *tokenizer.encode(text := "a yaks has")])
    assert tokenizer.tokenize(text) == ["a", "Ġyak", "s", "Ġhas"]
    space = (
        log_probs[:, [at for token, at in tokenizer.get_vocab().items() if token[0] == "Ġ"]]
        .logsumexp(1)
        .tolist()
    )
    (scored,), (plain,) = model.score_sentences([text]), model.score_sentences([text], spaces=False)
    words = [own[0] + space[1], own[1] + own[2] + space[3] - space[1], own[3] + space[4] - space[3]]
    assert [word.log_prob for word in scored.by_word()] == pytest.approx(words, abs=1e-4)
    assert [word.log_prob for word in plain.by_word()] == pytest.approx(
        [own[0], sum(own[1:3]), own[3]], abs=1e-4
    )
    assert (scored.method, scored.log_prob) == ("causal", pytest.approx(sum(own), abs=1e-4))
    assert [token[:3] for token in scored.by_token()] == [
        ("a", 0, 1),
        ("yak", 1, 5),
        ("s", 5, 6),
        ("has", 6, 10),
    ]
    regions = scored.by_region([(0, 0), (0, 6), (6, 7), (7, 10), (10, 10)])
    bits = [0, -sum(words[:2]) / math.log(2), 0, -words[2] / math.log(2), 0]
    assert [region.surprisal for region in regions] == pytest.approx(bits, abs=1e-4)
    with pytest.raises(InputError, match="scores 'yak' as one token"):
        scored.by_region([(0, 3)])


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_every_token_belongs_to_one_word_whatever_the_spaces_and_letters(tiny, family):
    model, draw = open_scorer(tiny(family)["checkpoint"]), random.Random(1)
    parts = [" ", "  ", "\n", "\t", "yak", "ő", "猫", "🙂", ".", "<|endoftext|>"]
    texts = ["a".join("".join(draw.choices(parts, k=3)) for _ in range(2)) for _ in range(40)]
    for each in model.score_sentences(texts, spaces=False):
        assert [word.text for word in each.by_word()] == each.text.split()
        assert sum(word.log_prob for word in each.by_word()) == pytest.approx(each.log_prob)
        assert all(token.text for token in each.tokens)


@pytest.mark.parametrize(("family", "skips"), [("bert", True), ("roberta", True), ("distilbert", False)])
@torch.no_grad()
def test_a_masked_model_hides_a_token_with_the_rest_of_its_word(tmp_path, family, skips):
    folder = masked(tmp_path, family)
    tokenizer, module = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForMaskedLM.from_pretrained(folder),
    )
    for masking, method in ((None, "masked-within-word"), ("token", "masked-token")):
        model, expected = open_scorer(folder, masking=masking), []
        for encoded in map(tokenizer, SENTENCES):
            ids, words = torch.tensor(encoded["input_ids"]), encoded.word_ids()
            expected.append([])
            for at in range(1, len(ids) - 1):
                later = [to for to in range(at, len(ids)) if words[to] == words[at]]
                row = ids.index_fill(0, torch.tensor([at] if masking else later), tokenizer.mask_token_id)
                expected[-1].append(float(module(row[None]).logits[0, at].log_softmax(-1)[ids[at]]))
        assert token_scores(model, SENTENCES) == near(expected)
        assert next(model.score_sentences(SENTENCES)).method == method
        assert model.network.shortcuts["last layer at the masks"] is skips


@pytest.mark.parametrize("family", ["t5", "bart"])
@torch.no_grad()
def test_an_encoder_decoder_fills_in_each_word(tiny, tmp_path, family):
    folder = tiny("bart")["checkpoint"]
    if family == "t5":
        tokenizer = hf.T5Tokenizer(
            vocab=[(each, 0.0) for each in ("<pad>", "</s>", "<unk>")] + PIECES, extra_ids=2
        )
        tokenizer.add_tokens(["<extra_id_1>", "<extra_id_0>"], special_tokens=True)
        sizes = {
            "d_model": 16,
            "d_kv": 8,
            "d_ff": 16,
            "num_layers": 1,
            "num_heads": 2,
            "decoder_start_token_id": 0,
        }
        folder = saved(tmp_path, tokenizer, hf.AutoModelForSeq2SeqLM, "t5", **sizes)
    tokenizer, module = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForSeq2SeqLM.from_pretrained(folder),
    )
    mask, expected = tokenizer.convert_tokens_to_ids("<extra_id_0>" if family == "t5" else "<mask>"), []
    encoded = tokenizer(text := "the yaks has eaten")
    ids = encoded["input_ids"]
    for start, end in map(encoded.word_to_tokens, range(4)):
        labels = torch.tensor([mask, *ids[start:end]] if family == "t5" else ids[:end])
        logits = module(torch.tensor([[*ids[:start], mask, *ids[end:]]]), labels=labels[None]).logits[0]
        expected += logits.log_softmax(-1)[range(len(labels)), labels][start - end :].tolist()
    (scored,) = open_scorer(folder).score_sentences([text])
    assert [token.log_prob for token in scored.tokens] == pytest.approx(expected, abs=1e-4)
    assert (scored.method, len(scored.by_word())) == ("infill-within-word", 4)


def scratch(kind, objective):
    settings = {"kind": kind, "hidden_size": 16, "pretrain": {"corpus": "c", "objective": objective}}
    built = kind_of({"kind": kind, "hidden_size": 16})
    built.settings = built.settings.model_copy(update=settings)
    return built.build_for_text(lambda: BPETokenizer.learn(MANY, 270), 128, 0, CPU)[0]


@torch.no_grad()
def test_a_decoder_from_scratch_shares_beginnings_and_may_end_after_a_word(tmp_path):
    model = scratch("decoder", "causal")
    scored, tokenizer = list(model.score_sentences(MANY)), model.tokenizer
    assert model.network.shortcuts == {"tree of 128": True}
    ends = [at for at, piece in enumerate(tokenizer.target.words) if piece[0] == "Ġ" or piece == "</s>"]
    for each, ids in list(zip(scored, tokenizer.tokenize(MANY), strict=True))[::9]:
        with model.network.computing():
            logits = model.network.label_logits(Batch.of([Example("", "")], [tokenizer.frame([], ids)]))
        own = logits.log_softmax(-1)[range(len(ids)), ids]
        assert [token.log_prob for token in each.tokens] == pytest.approx(own.tolist(), abs=1e-4)
        whole = own.sum() + logits[-1].log_softmax(-1)[ends].logsumexp(0)
        assert sum(word.log_prob for word in each.by_word()) == pytest.approx(float(whole), abs=1e-3)
    kind = kind_of({"kind": "decoder", "hidden_size": 16})
    kind.save(model, tmp_path)
    kind.export(tmp_path, tmp_path / "exported", [])
    (exported,) = open_scorer(tmp_path / "exported").score_sentences(MANY[:1])
    assert [[word.log_prob for word in exported.by_word()]] == near(
        [[word.log_prob for word in scored[0].by_word()]]
    )


@pytest.mark.parametrize(("kind", "objective"), [("transformer", "span"), ("lstm", "denoise")])
@torch.no_grad()
def test_an_encoder_decoder_from_scratch_fills_in_as_it_was_pretrained(kind, objective):
    model = scratch(kind, objective)
    (scored,), text = model.score_sentences(["the zz has"]), model.tokenizer.text_format()
    before, word, after = model.tokenizer.tokenize(["the", "zz", "has"])
    mask = text.sentinels[0] if objective == "span" else text.mask
    row = text.frame([*before, mask, *after], [*([mask] if objective == "span" else before), *word])
    expected = model.network(Batch.of([Example("", "")], [row]))[-1 - len(word) : -1].sum()
    assert scored.by_word()[1].log_prob == pytest.approx(float(expected), abs=1e-4)


def test_a_tokenizer_without_offsets_is_scored_by_word(tmp_path):
    tokenizer = hf.ByT5Tokenizer(extra_ids=0)
    model = open_scorer(causal(tmp_path, tokenizer))
    (scored,) = model.score_sentences(["ab ő c"])
    own = next_tokens(model.network.module, [1, *tokenizer.encode("ab ő c", add_special_tokens=False)])[1]
    assert [token.log_prob for token in scored.tokens] == pytest.approx(own, abs=1e-4)
    assert [word.text for word in scored.by_word()] == ["ab", "ő", "c"]
    assert sum(word.log_prob for word in scored.by_word()) != 0


@pytest.mark.parametrize("start", ["</s>", "[CLS]", "<s> <x>"])
def test_a_sentence_is_scored_after_the_tokenizers_own_start(tmp_path, start):
    if start == "[CLS]":  # and there is no end token
        tokenizer = wordpiece()
    else:
        tokenizer = byte_tokenizer(hf.GPT2Tokenizer, "<|endoftext|>", "<s>", "</s>", "<x>").backend_tokenizer
        special = [(token, tokenizer.token_to_id(token)) for token in start.split()]
        tokenizer.post_processor = processors.TemplateProcessing(f"{start} $A", special_tokens=special)
        tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")
    model = open_scorer(folder := causal(tmp_path, tokenizer))
    first, ids = (
        tokenizer.convert_tokens_to_ids(start.split()),
        tokenizer.encode("the yak", add_special_tokens=False),
    )
    expected = next_tokens(model.network.module, first + ids)[1][len(first) - 1 :]
    assert (
        token_scores(model, ["the yak"]) == token_scores(model, ["the yak"], start=False) == near([expected])
    )
    assert model.tokenizer.encode([Example("the yak", "has")])[0].source[: len(first)] == first
    if start == "[CLS]":
        with pytest.raises(InputError, match="no end token"):
            make({"kind": "pretrained", "checkpoint": folder})


def test_without_a_start_token_the_first_token_is_given(tiny):
    model = open_scorer(tiny("gpt2")["checkpoint"])
    texts, encode = ["a", *MANY], model.tokenizer.inner.encode
    expected = [[0.0, *next_tokens(model.network.module, encode(text))[1]] for text in texts[:4]]
    for some, spaces in ((texts, True), (texts, False), (texts[:1], False)):
        assert token_scores(model, some, start=False, spaces=spaces)[:4] == near(expected[: len(some)])


def test_a_decoder_that_sees_later_tokens_is_refused(tmp_path):
    sizes = SIZES | {"num_key_value_heads": 1, "head_dim": 8, "use_bidirectional_attention": True}
    folder = causal(tmp_path, byte_tokenizer(hf.GPT2Tokenizer, "<|endoftext|>"), "gemma3_text", **sizes)
    with pytest.raises(InputError, match="later tokens change the scores of earlier ones"):
        open_scorer(folder)


def test_text_that_the_tokenizer_loses_is_refused(tmp_path):
    # It has the first byte of ő and ű, and neither second byte; no byte of 猫; and no line end.
    known = [each for each in sorted(ByteLevel.alphabet()) if each.isascii() or each in "ĠÅ"]
    tokenizer = hf.GPT2Tokenizer(
        vocab={each: at for at, each in enumerate(["<|endoftext|>", *known])}, merges=[]
    )
    folder, bert = causal(tmp_path / "bpe", tokenizer), open_scorer(masked(tmp_path / "bert"))
    model = open_scorer(folder)
    for scorer, text, part in [
        (model, "the yak has ő .", "drops 'ő'"),
        (model, "the yak猫s", "drops '猫'"),
        (model, "the\nyak", r"drops '\n'"),
        (bert, "the zebra has", "does not know 'zebra'"),
        (bert, "the \u200b yak", r"drops '\u200b'"),
        (bert, " ", "no words"),
    ]:
        with pytest.raises(InputError, match=re.escape(part)):
            list(scorer.score_sentences(["the yak", text]))
    assert token_scores(bert, ["The Yák"]) == token_scores(bert, ["the yak"])
    (tmp_path / "p.tsv").write_text("sentence_good\tsentence_bad\nthe yak has ő .\tthe yak has ű .\n")
    models = {"m": {"kind": "pretrained", "checkpoint": folder}}
    with pytest.raises(InputError, match=r"drops '[űő]'"):
        headstart.run(write_study(tmp_path, tasks={"p": {"pairs": "p.tsv"}}, models=models), tmp_path / "out")


def test_the_longest_sentence_that_fits_is_scored_and_a_longer_one_refused(tiny, tmp_path):
    for folder, most in [
        (tiny("gpt2")["checkpoint"], 255),
        (masked(tmp_path / "bert"), 30),
        (masked(tmp_path / "roberta", "roberta"), 28),
    ]:
        model = open_scorer(folder)
        assert len(token_scores(model, [" yak" * most])[0]) == most
        with pytest.raises(
            InputError, match=f"has {most + 1} tokens, and this model can score at most {most}"
        ):
            token_scores(model, [" yak" * (most + 1)])


def test_sentences_are_read_only_as_they_are_needed(tiny, monkeypatch):
    monkeypatch.setattr("headstart.models.scoring.methods._CHARACTERS", {"causal": 100})
    model, given, counts = open_scorer(tiny("gpt2")["checkpoint"]), iter(MANY[:20]), []
    scored = model.score_sentences(given, counts.append)
    assert next(scored).text == MANY[0] and given.__length_hint__() > 10
    assert [each.text for each in scored] == MANY[1:20] and sum(counts) == 20


def test_saved_parts_are_not_scored_again(tiny, tmp_path):
    model, monitor = open_scorer(tiny("gpt2")["checkpoint"]), Monitor("m", saved=tmp_path, part=1)
    first = list(Resumable(model, monitor, 0, "test").score_sentences(MANY[:4]))
    zeros = open_scorer(lambda texts: [0] * len(texts))
    again = list(Resumable(zeros, monitor, 0, "test").score_sentences(MANY[:6]))
    assert again[:4] == first and [each.log_prob for each in again[4:]] == [0, 0]


def test_a_function_scores_whole_sentences_or_their_tokens():
    (words,) = open_scorer(lambda texts: [[("the", -1), (" y", -2.0), ("ak", -4)]]).score_sentences(
        ["the yak"]
    )
    assert (words.method, words.log_prob, [word.log_prob for word in words.by_word()]) == (
        "function",
        -7,
        [-1, -6],
    )
    (whole,) = open_scorer(lambda texts: torch.tensor([-3.0])).score_sentences(["the yak"])
    assert whole.log_prob == -3
    with pytest.raises(InputError, match=r"as one token\. Make the function"):
        whole.by_word()
    for output in (
        "the yak",
        math.nan,
        -math.inf,
        3.5,
        [("the", -1), ("yak", 2)],
        None,
        [("the", -1)],
        [("the", -1), ("newt", -1)],
        [-1, -2],
    ):
        with pytest.raises(HeadstartError, match="tokens spell the sentence"):
            list(open_scorer(lambda texts, output=output: [output]).score_sentences(["the yak"]))


def test_a_study_scores_pairs_with_any_scorer_and_records_the_method(tmp_path):
    (tmp_path / "p.tsv").write_text("sentence_good\tsentence_bad\nThe yak has.\tThe yaks has.\n")
    (tmp_path / "short.py").write_text("def score(texts):\n    return [-len(text) for text in texts]\n")
    bert = {"kind": "pretrained", "checkpoint": masked(tmp_path / "bert")}
    models = {
        "bert": bert,
        "twin": bert | {"weights": "random", "masking": "token"},
        "short": {"kind": "function", "function": "short.py:score"},
    }
    study = write_study(tmp_path, tasks={"p": {"pairs": "p.tsv"}}, models=models, seeds=[0])
    runs = {run.model: run for run in headstart.run(study, tmp_path / "out").runs}
    methods = {"bert": "masked-within-word", "twin": "masked-token", "short": "function"}
    assert {name: run.record["scoring"] for name, run in runs.items()} == methods
    saved = (tmp_path / "out/runs/p/short/seed-0/predictions/test.jsonl").read_text()
    assert '"log_probs": {"good": -12.0, "bad": -13.0}' in saved
    (tmp_path / "text.txt").write_text("\n".join(MANY))
    corpora = {"c": {"files": ["text.txt"]}}
    for more in ({}, {"shots": 0}, {"pretrain": {"corpus": "c", "objective": "causal"}}):
        with pytest.raises(InputError, match="masked language model, which cannot write text"):
            headstart.run(
                write_study(tmp_path, models={"m": bert | more}, corpora=corpora), tmp_path / "refused"
            )


@torch.no_grad()
def test_load_looks_inside_a_masked_model(tmp_path):
    model = headstart.load(folder := masked(tmp_path))
    module = hf.AutoModelForMaskedLM.from_pretrained(folder, attn_implementation="eager")
    own = module(
        torch.tensor([wordpiece().encode("The yaks has")]), output_hidden_states=True, output_attentions=True
    )
    layers = torch.cat(own.hidden_states)
    words = torch.stack([layers[:, 1], layers[:, 2:4].mean(1), layers[:, 4]], 1)
    assert model.hidden_states(["The yaks has", "yak"])[0] == pytest.approx(words.numpy(), abs=1e-4)
    (attention,) = model.attention("The yaks has")
    assert attention.encoder == pytest.approx(torch.cat(own.attentions).numpy(), abs=1e-5)
    assert (attention.encoder_tokens, attention.decoder_tokens) == (
        ["[CLS]", "the", "yak", "##s", "has", "[SEP]"],
        [],
    )
    assert isinstance(model.module, hf.BertForMaskedLM)
    for use in (model.predict, lambda source: model.log_probs(source, "yak")):
        with pytest.raises(InputError, match="cannot write text"):
            use("the yak")
