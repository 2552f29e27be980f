import importlib.util

import pytest

from tests.corpus.treebank import read_documents
from tests.slurm_support import slurm  # noqa: F401


@pytest.fixture(scope="session")
def spacy_model():
    if not (importlib.util.find_spec("spacy") and importlib.util.find_spec("en_core_web_sm")):
        pytest.skip("spaCy's en_core_web_sm is not installed; see .ci/spacy-model")


@pytest.fixture(scope="session")
def treebank(shared):
    return read_documents(shared / "ud" / "en_ewt-ud-dev.conllu")
