"""SCAN (Lake and Baroni 2018): commands to sequences of actions, in three of its splits."""

from headstart.files import read_examples
from headstart.infra.downloads import Remote, fetch
from headstart.tasks.task import DataSettings, Splits, Task

BASE_URL = "https://raw.githubusercontent.com/brendenlake/SCAN/c4b756cbc010d75c912f16c42c8f15dc6b7e6c8f"
SHA256 = {
    "tasks_test_addprim_jump.txt": "8147ae2651422c701162e174d9d66158daa57858a26b30317ac61797118ac7a5",
    "tasks_test_length.txt": "0760752ed34a75116ae11dcc1ee17526b7500060da1366540730fa24894d7db3",
    "tasks_test_simple.txt": "1fe1c8f5a19d0dc40e41bab94278f45f66f3dc415a978bd29855a23440610fc6",
    "tasks_train_addprim_jump.txt": "e3c78485692e028eed4205e1b8b3fd0e785ef2c12d45b5b89204dadf5b239e23",
    "tasks_train_length.txt": "b034212dc7cf87ce62f3a067dd6ad49c4d5cd18d51d615d13825516bcb1ebbc2",
    "tasks_train_simple.txt": "941bb8a088c5f53ceff12fde902dc008933cf0c4203cc672c47b5f79d73262dd",
}
# Name -> its description, its folder at BASE_URL, and the ending of its files' names.
_DIVISIONS = {
    "simple": ("divided at random", "simple_split", "simple"),
    "length": ("tested on longer outputs", "length_split", "length"),
    "jump": ("tested on a verb that train has only alone", "add_prim_split", "addprim_jump"),
}


class Scan(Task):
    """One division of SCAN into train and test. Nothing is downloaded until `splits` is called."""

    held_out = 1000  # SCAN has no dev split.

    def __init__(self, division: str) -> None:
        description, self._remote_folder, self._ending = _DIVISIONS[division]
        self.name, self.description = f"scan-{division}", f"SCAN: commands to actions, {description}"

    def splits(self, settings: DataSettings) -> Splits:
        """Download the files if need be, and return train and test as published."""
        files = {split: f"tasks_{split}_{self._ending}.txt" for split in ("train", "test")}
        folder = f"{BASE_URL}/{self._remote_folder}"
        paths = fetch([Remote(f"{folder}/{file}", f"scan/{file}", SHA256[file]) for file in files.values()])
        return {split: read_examples(path) for split, path in zip(files, paths, strict=True)}
