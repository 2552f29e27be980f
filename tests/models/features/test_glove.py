import gzip
import io
import zipfile

import pytest
import torch

from headstart.infra.downloads import Remote
from headstart.infra.errors import HeadstartError, InputError
from headstart.models.features import glove
from headstart.models.features.glove import glove_table, read_glove
from tests.tasks.parsing.loopback import serving

VECTORS = {
    word: [row, -0.5] for row, word in enumerate(["the", '"', "#", "nan", "7", "a\xa0b", "c\x85d", ". . ."])
}
TEXT = "".join(f"{word} {x} {y}\n" for word, (x, y) in VECTORS.items()).encode()


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


FORMS = {
    "text": TEXT,
    "header": b"8 2\n" + TEXT,
    "windows": b"\xef\xbb\xbf" + TEXT.replace(b"\n", b" \r\n"),
    "gzip": gzip.compress(TEXT),
    "zip": zipped(readme=b"Some vectors.", wide=b"the 1 2 3\n", fitting=TEXT),
}
FAULTS = {
    "width 3, and the model asks for 2": b"the 1 2 3\n",
    "width 0": b"",
    "line 2": b"the 1 2\nother 1\n",
    "line 3": b"a 1 2\nb 1 2\nthe 1 2 3\n",
    "line 1": b"the 1 nan\n",
    "damaged": gzip.compress(TEXT)[:-12],
    "not a zip": FORMS["zip"][:-30],
    r"holds wide \(3\)": zipped(wide=b"the 1 2 3\n"),
    "exactly one": zipped(one=TEXT, two=TEXT),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "vectors").write_bytes(content)
        return str(tmp_path / "vectors")

    return save


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_words_spelt_exactly(saved, form):
    found = read_glove(saved(FORMS[form]), [*VECTORS, "The", "a", ".", "8"], 2)
    assert {word: vector.tolist() for word, vector in found.items()} == VECTORS


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_file_is_refused(saved, message):
    with pytest.raises(InputError, match=message):
        read_glove(saved(FAULTS[message]), ["the"], 2)


def test_a_url_and_the_official_name_are_downloaded(monkeypatch):
    with serving({"/glove.zip": FORMS["zip"]}) as server:
        url = f"{server.url}/glove.zip"
        monkeypatch.setitem(glove.OFFICIAL, "glove.6B", Remote(url, glove.OFFICIAL["glove.6B"].name))
        for location in (url, "glove.6B"):
            assert read_glove(location, ["the"], 3)["the"].tolist() == [1, 2, 3]


def test_an_official_download_with_other_content_is_refused(monkeypatch):
    with serving({"/glove.zip": FORMS["zip"]}) as server:
        pinned = glove.OFFICIAL["glove.6B"].sha256
        monkeypatch.setitem(
            glove.OFFICIAL, "glove.6B", Remote(f"{server.url}/glove.zip", "other.zip", pinned)
        )
        with pytest.raises(HeadstartError, match="6471382c"):
            read_glove("glove.6B", ["the"], 3)


def test_missing_rows_are_noise_like_the_rows_found(saved):
    location = saved(b"a 8 12\nunused 500 900\nb 12 8\n")
    words = ["b", *map(str, range(5000)), "a"]
    torch.manual_seed(0)
    table = glove_table(location, words, 2)
    assert table[[0, -1]].tolist() == [[12, 8], [8, 12]]
    assert table[1:-1].mean().item() == pytest.approx(10, abs=0.1)
    assert table[1:-1].std().item() == pytest.approx(2, abs=0.1)
    torch.manual_seed(0)
    assert torch.equal(glove_table(location, words, 2), table)


def test_a_file_with_none_of_the_words_is_refused(saved):
    with pytest.raises(InputError, match="none of the 1 source words"):
        glove_table(saved(TEXT), ["absent"], 2)
