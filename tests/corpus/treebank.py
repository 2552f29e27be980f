"""Reading UD English EWT (Silveira et al. 2014), for the tests and the benchmark."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sentence:
    text: str
    opens_paragraph: bool
    subject_relative: bool  # and an auxiliary, which is the paper's condition


def read_documents(path):
    documents = []
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        lines = block.split("\n")
        if "# newdoc" in block:
            documents.append([])
        text = next(line.removeprefix("# text = ") for line in lines if line.startswith("# text = "))
        words = {row[0]: row for row in (line.split("\t") for line in lines) if row[0].isdecimal()}
        heads = [words[word[6]] for word in words.values() if word[7] == "acl:relcl"]
        on_subject = any(head[7].partition(":")[0] == "nsubj" for head in heads)
        auxiliary = any(word[3] == "AUX" for word in words.values())
        documents[-1].append(Sentence(text, "# newpar" in block, on_subject and auxiliary))
    return documents


def running_text(sentences):
    return "".join(("\n" if s.opens_paragraph else " ") + s.text for s in sentences).strip()
