import pytest

from headstart.infra.user_code import fingerprint, load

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


def test_a_file_can_import_the_modules_beside_it(tmp_path):
    (tmp_path / "beside_the_rules.py").write_text("WORD = 'yak'\n")
    (tmp_path / "rules.py").write_text("from beside_the_rules import WORD\ndef word():\n    return WORD\n")
    assert load(f"{tmp_path}/rules.py:word")() == "yak"
