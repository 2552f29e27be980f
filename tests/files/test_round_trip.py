import random
import re

import pytest

from headstart.files import read_examples
from headstart.infra.errors import InputError
from tests.files.tables import FORMS, random_table


@pytest.mark.parametrize("form", FORMS)
def test_any_table_reads_back_equal_or_is_refused(save, caplog, form):
    trials, read = 20 if form == "xlsx" else 150, 0
    for seed in range(trials):
        name, data, settings, pairs = random_table(random.Random(f"{form}/{seed}"), [form])
        caplog.clear()
        try:
            examples = read_examples(save(name, data), **settings)
            if re.search("is read as (?!cp1252)", caplog.text):  # A wrong guess, which the user is shown.
                examples = read_examples(save(name, data), **settings, encoding="cp1252")
        except InputError:
            continue
        assert [(row.source, row.target) for row in examples] == pairs, (seed, data, settings)
        read += 1
    assert read > trials / 2
