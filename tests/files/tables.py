"""Random tables of examples, saved in every supported form. The property test and the fuzzer share them."""

import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet

PLAIN = ["the", "yak", "Löwe", "übt", "déjà", "niño", "hasn't", "NA", "null", "007", "1.50", "x_1", "text"]
AWKWARD = [
    '"',
    '""',
    '"hi"',
    ",",
    ";",
    "|",
    "(",
    ")",
    "?",
    "#",
    "=1+1",
    "\\",
    "{",
    "[",
    "OUT:",
    "猫",
    "काल",
    "😀",
]
NAMES = {
    "source": ["source", "src", "Input", "Source Text", "NL"],
    "target": ["target", "tgt", "Output", "logical_form", "MR"],
    "tag": ["tag"],
    "id": ["id"],
}
FORMS = ["tsv", "quoted.tsv", "csv", "semicolons.csv", "bars.csv", "jsonl", "json", "xlsx", "parquet"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]


def random_table(random, forms=FORMS):
    """Return a file's name, its bytes, the settings to read it with, and the pairs that it holds."""
    form, encoding = random.choice(forms), random.choice(ENCODINGS)
    words = PLAIN + (AWKWARD[: -3 if encoding == "cp1252" else None] if random.random() < 0.6 else [])

    def text():
        return " ".join(random.choices(words, k=random.randint(1, 5)))

    rows = [
        {"source": text(), "target": text(), "tag": random.choice("ab"), "id": f"q{number}"}
        for number in range(random.randint(1, 8))
    ]
    roles = ["source", "target", *random.sample(["tag", "id"], random.randint(0, 2))]
    names = {role: random.choice(NAMES[role]) for role in roles}
    headed = not form.endswith("sv") or random.random() < 0.7
    settings = {"encoding": encoding} if random.random() < 0.3 else {}
    if headed or random.random() < 0.5:
        random.shuffle(roles)
        if not headed or random.random() < 0.5:
            settings["columns"] = {
                role: names[role] if headed else roles.index(role) + 1 for role in ("source", "target")
            }
    cells = [[row[role] for role in roles] for row in rows]
    data = _saved(form, [names[role] for role in roles] if headed else None, cells)
    if isinstance(data, str):
        data = data.replace("\n", random.choice(["\n", "\r\n", "\r"])).encode(encoding)
    return f"rows.{form}", data, settings, [(row["source"], row["target"]) for row in rows]


def _saved(form, header, cells):
    table = [header, *cells] if header else cells
    records = header and [dict(zip(header, row, strict=True)) for row in cells]
    if form == "tsv":
        return "".join("\t".join(row) + "\n" for row in table)
    if form.endswith("sv"):
        separator = {"quoted.tsv": "\t", "csv": ",", "semicolons.csv": ";", "bars.csv": "|"}[form]
        out = io.StringIO()
        csv.writer(out, delimiter=separator, lineterminator="\n").writerows(table)
        return out.getvalue()
    if form == "jsonl":
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    if form == "json":
        return json.dumps(records, indent=1)
    out = io.BytesIO()
    if form == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), out)
    else:
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save(out)
    return out.getvalue()
