import subprocess
import sys

import pytest
from pydantic import ValidationError

from headstart.models.features.settings import FeatureSettings


@pytest.mark.parametrize(
    "table",
    [
        {"checkpoint": "gpt2", "peice": "first"},
        {"checkpoint": "gpt2", "elmo_options": "a", "elmo_weights": "b"},
        {"checkpoint": "elmo", "piece": "mean"},
        {"checkpoint": "elmo", "dropout_draws": 2},
        {"checkpoint": "elmo", "elmo_options": "a"},
        {"checkpoint": "elmo", "elmo_weights": "b"},
    ],
)
def test_a_setting_without_effect_is_refused(table):
    with pytest.raises(ValidationError):
        FeatureSettings(**table)


def test_settings_do_not_import_torch():
    code = "import sys, headstart.models.features.settings; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
