"""BLiMP (Warstadt et al. 2020): 67 paradigms of 1,000 minimal pairs of English sentences.

Seven pairs have the same sentence twice. They are ties, and so count as wrong.
"""

import json
import zipfile

from headstart.infra.downloads import Remote, fetch
from headstart.tasks.example import Example
from headstart.tasks.pairs import MinimalPairs
from headstart.tasks.task import DataSettings, Splits

ARCHIVE = Remote(
    "https://raw.githubusercontent.com/alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1/BLiMP.zip",
    "blimp/BLiMP.zip",
    "172a1a714d72e72a89e8384dd531483f3d0f8a9aee3d33dccaf7992d8cecbb73",
)


class Blimp(MinimalPairs):
    """The BLiMP benchmark. Nothing is downloaded until `splits` is called."""

    name = "blimp"
    description = "BLiMP: minimal pairs of English sentences, for a causal or masked language model"

    def splits(self, settings: DataSettings) -> Splits:
        """Download the archive if need be, and return all its pairs as `test`."""
        with zipfile.ZipFile(fetch([ARCHIVE])[0]) as archive:
            names = [
                name for name in archive.namelist() if name.startswith("data/") and name.endswith(".jsonl")
            ]
            rows = (json.loads(line) for name in sorted(names) for line in archive.read(name).splitlines())
            return {"test": list(map(_pair, rows))}


def _pair(row: dict[str, str]) -> Example:
    # The files name 13 phenomena. The paper has 12, and counts s-selection as argument structure.
    phenomenon = row["linguistics_term"].replace("s-selection", "argument_structure")
    tags = f"phenomenon={phenomenon}", f"paradigm={row['UID']}"
    return Example(row["sentence_bad"], row["sentence_good"], tags=tags)
