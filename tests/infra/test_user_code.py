import pytest

from headstart.infra.fingerprints import fingerprint
from headstart.infra.user_code import load

CODE = """
def helper(text):
    return text + "a"

def unused():
    return 1

class Base:
    def network(self, sources):
        return [helper(each) for each in sources]

class Kind(Base):
    pass
"""


@pytest.mark.parametrize("where", ["file", "prompt"])
@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ('"a"', '"b"', True),
        ("helper(each)", "each", True),
        ("return 1", "return 2", False),
        ("pass", "pass  # ok", False),
    ],
)
def test_a_fingerprint_changes_with_the_code_that_is_used(tmp_path, where, old, new, changes):
    def of(code):
        if where == "file":
            (tmp_path / "nets.py").write_text(code)
            return fingerprint(f"{tmp_path}/nets.py:Kind")
        exec(code, namespace := {"__name__": "typed"})
        return fingerprint(namespace["Kind"])

    assert (of(CODE) != of(CODE.replace(old, new))) == changes


@pytest.mark.parametrize(
    "code",
    [
        "import functools\n@functools.cache\ndef helper(): return NUMBER\ndef rule(): return helper()",
        "def helper(): return NUMBER\ndef rule(use=helper): return use()",
        "def helper(): return NUMBER\nTABLE = {'a': helper}\ndef rule(): return TABLE['a']()",
        "import functools\ndef cut(n): return n\nrule = functools.partial(cut, n=NUMBER)",
        "def make(n): return lambda: n\nrule = make(NUMBER)",
        "class Rule:\n  def __call__(self): return NUMBER\nrule = Rule()",
        "calls, log = 0, []\ndef rule():\n  global calls\n  calls += 1\n  log.append('x')\n  return NUMBER",
    ],
)
def test_a_live_function_is_followed_to_all_that_it_uses_but_not_to_its_logs(code):
    def typed(number):
        exec(code.replace("NUMBER", number), namespace := {"__name__": "typed"})
        return namespace["rule"]

    before = fingerprint(rule := typed("1"))
    assert rule() == 1
    assert before == fingerprint(rule) == fingerprint(typed("1")) != fingerprint(typed("2"))


def test_each_file_gets_the_helper_beside_it_as_that_is_now(tmp_path):
    def word(folder, text):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "layers.py").write_text(f"WORD = {text!r}\n")
        (tmp_path / folder / "rules.py").write_text("from layers import WORD\ndef word():\n    return WORD\n")
        return load(reference := f"{tmp_path}/{folder}/rules.py:word")(), fingerprint(reference)

    words, hashes = zip(word("v1", "yak"), word("v2", "emu"), word("v1", "elk"), strict=True)
    assert (words, len(set(hashes))) == (("yak", "emu", "elk"), 3)
