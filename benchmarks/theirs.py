"""The peers' side of each race. Training rows are tokenised before the clock starts."""

import tempfile
from itertools import cycle
from types import SimpleNamespace

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from benchmarks.device import fastest_device
from headstart.models.layers import sinusoids


def prefixed(row):
    return f"{row.marker}: {row.source}"


def device():
    return fastest_device().type


def trainer(checkpoint, batches, steps, tuned, bf16, micro_batch, tick):
    """A turn is `steps` batches. The tuned trainer gets each sorted by length, and the paper's does not."""
    import transformers as hf

    class Tick(hf.TrainerCallback):
        def on_step_end(self, arguments, state, *args, **kwargs):
            if state.global_step % steps == 0:
                tick()

    torch.backends.cuda.enable_cudnn_sdp(not tuned)  # it plans again for each shape
    tokenizer = hf.AutoTokenizer.from_pretrained(checkpoint)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(checkpoint, dtype=torch.float32)
    rows = [[dict(tokenizer(prefixed(row), text_target=row.target)) for row in batch] for batch in batches]
    rows = [sorted(batch, key=lambda row: len(row["input_ids"])) if tuned else batch for batch in rows]
    arguments = hf.Seq2SeqTrainingArguments(
        tempfile.gettempdir(),
        per_device_train_batch_size=micro_batch,
        gradient_accumulation_steps=len(batches[0]) // micro_batch,
        num_train_epochs=1000,
        train_sampling_strategy="sequential",
        optim="adamw_torch_fused" if tuned else "adamw_torch",
        bf16=bf16,
        use_cpu=device() == "cpu",
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
        report_to=[],
    )
    hf.Seq2SeqTrainer(
        model,
        arguments,
        data_collator=hf.DataCollatorForSeq2Seq(tokenizer, model),
        train_dataset=[row for batch in rows for row in batch],
        callbacks=[Tick()],
    ).train()


def generate(folder, rows, bf16, width, batch, tick):
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    dtype = torch.bfloat16 if bf16 else torch.float32
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=dtype).to(device())
    search = {"num_beams": width, "length_penalty": 0.0, "early_stopping": "never"} if width > 1 else {}
    while True:
        texts = [prefixed(row) for row in rows]
        lengths = [len(ids) for ids in tokenizer(texts)["input_ids"]]
        order, outputs = sorted(range(len(rows)), key=lengths.__getitem__), {}
        for at in range(0, len(order), batch):
            part = order[at : at + batch]
            inputs = tokenizer([texts[index] for index in part], padding=True, return_tensors="pt").to(
                device()
            )
            with torch.inference_mode():
                ids = model.generate(**inputs, **search)
            outputs.update(zip(part, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True))
        tick(([outputs[index] for index in range(len(rows))], None))


def complete(checkpoint, prompts, end_ids, limit, bf16, batch, tick):
    """Continue prompts, which are ids, to the end of the line."""
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(checkpoint, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    dtype = torch.bfloat16 if bf16 else torch.float32
    model = hf.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=dtype).to(device())
    order = sorted(range(len(prompts)), key=lambda at: len(prompts[at]))
    while True:
        outputs = {}
        for at in range(0, len(order), batch):
            part = order[at : at + batch]
            inputs = tokenizer.pad({"input_ids": [prompts[index] for index in part]}, return_tensors="pt")
            with torch.inference_mode():
                ids = model.generate(
                    **inputs.to(device()), max_new_tokens=limit, eos_token_id=end_ids, pad_token_id=end_ids[0]
                )
            texts = tokenizer.batch_decode(ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
            outputs.update(zip(part, (text.partition("\n")[0] for text in texts), strict=True))
        tick(([outputs[index] for index in range(len(prompts))], None))


def convert(folder, out):
    import ctranslate2

    ctranslate2.converters.TransformersConverter(str(folder)).convert(str(out))


def translate(folder, converted, rows, limit, precision, batch, tick):
    import ctranslate2
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    translator = ctranslate2.Translator(
        str(converted), device(), compute_type=precision, intra_threads=torch.get_num_threads()
    )
    while True:
        sources = list(
            map(tokenizer.convert_ids_to_tokens, tokenizer([prefixed(row) for row in rows])["input_ids"])
        )
        results = translator.translate_batch(
            sources, max_batch_size=batch, beam_size=1, max_decoding_length=limit
        )
        tick(
            (
                [tokenizer.decode(tokenizer.convert_tokens_to_ids(each.hypotheses[0])) for each in results],
                None,
            )
        )


def padded(batches):
    """Return the vocabulary, and each batch's sources and targets as tensors."""
    words = {"<pad>": 0}

    def ids(texts):
        rows = [torch.tensor([words.setdefault(word, len(words)) for word in text.split()]) for text in texts]
        return pad_sequence(rows, batch_first=True)

    return words, [
        (ids(map(prefixed, rows)), ids(f"<s> {row.target} </s>" for row in rows)) for rows in batches
    ]


def plain_transformer(batches, steps, tick):
    """`nn.Transformer` in the default shape of headstart's, with fused AdamW."""
    words, prepared = padded(batches)
    layers = nn.ModuleList(
        [
            embed := nn.Embedding(len(words), 256),
            body := nn.Transformer(256, 4, 1, 1, 1024, batch_first=True, norm_first=True),
            head := nn.Linear(256, len(words)),
        ]
    ).to(device := fastest_device())
    places = sinusoids(torch.arange(64, device=device), 256)
    optimizer = torch.optim.AdamW(layers.parameters(), lr=1e-3, weight_decay=0, fused=True)
    for step, pair in enumerate(cycle(prepared), 1):
        source, target = (each.to(device) for each in pair)
        inputs = (
            nn.functional.dropout(embed(ids) + places[: ids.shape[1]], 0.1)
            for ids in (source, target[:, :-1])
        )
        outputs = body(
            *inputs,
            tgt_mask=body.generate_square_subsequent_mask(target.shape[1] - 1, device),
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
            tgt_is_causal=True,
        )
        nn.functional.cross_entropy(
            head(outputs).flatten(0, 1), target[:, 1:].flatten(), ignore_index=0
        ).backward()
        nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % steps == 0:
            tick()


def plain_lstm(batches, steps, size, tick):
    """A bidirectional LSTM with bilinear attention, as a torch tutorial would write it."""
    words, prepared = padded(batches)
    layers = nn.ModuleList(
        [
            embed := nn.Embedding(len(words), size),
            encoder := nn.LSTM(size, size, batch_first=True, bidirectional=True),
            bridge := nn.Linear(2 * size, size),
            decoder := nn.LSTM(size, size, batch_first=True),
            key := nn.Linear(2 * size, size, bias=False),
            head := nn.Sequential(nn.Linear(3 * size, size), nn.Tanh(), nn.Linear(size, len(words))),
        ]
    ).to(device())
    optimizer = torch.optim.Adam(layers.parameters(), lr=1e-3, fused=True)
    for step, (source, target) in enumerate(cycle(prepared), 1):
        lengths, source, target = (source > 0).sum(1), source.to(device()), target.to(device())
        states, (last, _) = encoder(pack_padded_sequence(embed(source), lengths, True, enforce_sorted=False))
        states, first = pad_packed_sequence(states, True)[0], bridge(torch.cat([*last], 1)).tanh()[None]
        outputs, _ = decoder(
            nn.functional.dropout(embed(target[:, :-1]), 0.1), (first, torch.zeros_like(first))
        )
        scores = (outputs @ key(states).mT).masked_fill(source[:, None] == 0, -torch.inf)
        logits = head(torch.cat([outputs, scores.softmax(-1) @ states], -1))
        nn.functional.cross_entropy(logits.mT, target[:, 1:], ignore_index=0).backward()
        nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % steps == 0:
            tick()


def joey(batches, size, input_feeding, tick):
    """Joey NMT's model, batch and loss in the steps of its trainer."""
    from joeynmt.batch import Batch
    from joeynmt.model import build_model
    from joeynmt.vocabulary import Vocabulary

    symbols = SimpleNamespace(
        unk_token="<unk>", pad_token="<pad>", bos_token="<s>", eos_token="</s>", sep_token=None,
        unk_id=0, pad_id=1, bos_id=2, eos_id=3, sep_id=None, lang_tags=[],
    )  # fmt: skip
    words = {
        word
        for batch in batches
        for row in batch
        for word in f"{row.source} {row.marker} {row.target}".split()
    }
    vocabulary = Vocabulary(sorted(words), symbols)
    shared = {"type": "recurrent", "rnn_type": "lstm", "hidden_size": size}
    encoder = shared | {"bidirectional": True, "embeddings": {"embedding_dim": size}}
    decoder = shared | {
        "attention": "luong",
        "input_feeding": input_feeding,
        "embeddings": {"embedding_dim": size, "dropout": 0.1},
    }
    model = build_model({"encoder": encoder, "decoder": decoder}, vocabulary, vocabulary).to(device())
    model.loss_function = ("crossentropy", 0.0)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)

    def tensors(rows):
        source, lengths, _ = vocabulary.sentences_to_ids(
            [f"{row.source} {row.marker}".split() for row in rows], False, False
        )
        target, _, _ = vocabulary.sentences_to_ids([row.target.split() for row in rows])
        return (
            torch.tensor(source),
            torch.tensor(lengths),
            None,
            torch.tensor(target),
            None,
            torch.arange(len(rows)),
        )

    prepared = [tensors(rows) for rows in batches]
    while True:
        for each in prepared:
            batch = Batch(*each, torch.device(device()), vocabulary.pad_index, vocabulary.eos_index)
            model.train()
            batch.sort_by_src_length()
            loss = model(return_type="loss", **vars(batch))[0]
            batch.normalize(loss, normalization="tokens").backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            model.zero_grad()
        tick()
