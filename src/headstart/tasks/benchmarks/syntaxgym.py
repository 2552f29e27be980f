"""The test suites of Hu, Gauthier, Qian, Wilcox and Levy (2020).

GPT-2 passes or fails as published on 840 of the 842 items. Item 16 of subordination_pp-pp has a stray space, which
is dropped here. Item 2 of fgd-embed3 compares 17.4188 with 17.4185 bits, which count as equal here.
With a start token, GPT-2 would score 0.812, and 73 of the 799 items of `test` would differ from the published ones.
"""

from dataclasses import replace

from headstart.infra.downloads import Remote, fetch
from headstart.tasks.example import Example
from headstart.tasks.suites import Suite
from headstart.tasks.task import DataSettings, Splits

BASE_URL = "https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json"
SHA256 = {
    "center_embed": "cc8b60e34eff4ec723a295d0378af07cceaf9bdccddd5a9508a1284e40d3390c",
    "center_embed_mod": "9688aebd2c4a8ff68ca25873fb9039304e3c70996488b74ffb69681dd236e8d7",
    "cleft": "b6e19bedec743fc8af079638d145e4af224efa4d671e403d2d7ff4a395d10713",
    "cleft_modifier": "d9823123e538ea8d3150c7f584881e1e7137339e9a136077d033c7cd5ae4f2a3",
    "fgd-embed3": "35db2d0535f2b4f896157149b3aa625e5fd08694480b4978fcc31a34156462ba",
    "fgd-embed4": "6933e47b9bc5e0635412bfa3dc89d44b34889e73f780f615ba6575dd069ab20b",
    "fgd_hierarchy": "ed5ddf73c04fc0bf577f6fcd4aef62b660b01c4fecb5b69216b1164128924693",
    "fgd_object": "64045162cd8158f07bcf9efc9b2ba9ad60324009f71bae8d58bb9a841e72eee5",
    "fgd_pp": "8baa56588f01f9807d465d910159ad0c89829a211088de88d8a9d2cb4df574ff",
    "fgd_subject": "bb641e69be1e4ad4d4077ceeb5fd86c87fcd1df69795b8654702bf7746386746",
    "mvrr": "5201adc7f9019caffc0bc54ca2d71db601f187d5a0dce55df0e90fd5592b2581",
    "mvrr_mod": "e6f7cea18cd1b5d22faaae0f2f9a08fecab53665dfc2926fabb1c6841637d2d2",
    "nn-nv-rpl": "7b06181fe8aa7cc6d3c3a224485b3023be2be638ca2ae16ef2dc1ee2c74d4dec",
    "npi_orc_any": "96f6bd4ab779633f4837132d2a17d89568e46b154a7052636da208ac360f7685",
    "npi_orc_ever": "7c69bb7c2d01df8107a650703ab12dfb900a09afb2d8e9c54da8ac82eaefd99d",
    "npi_src_any": "3ce002cc8a88beb0012dba511fff56edb60c58b5934275dbf4f8d36274505f75",
    "npi_src_ever": "cd7735f62dc7a301e0c48c825fb93b1824add388c7337954971f7da4bc2523f2",
    "npz_ambig": "2b46dd51f5985e62527e59e7f536656e28f462e33de9e3459cd635f73d5ca5e3",
    "npz_ambig_mod": "3cac79834de52d9cc4ff9b3ab0c8c8160cd9d602f1be2e503b6b622a4a2a582a",
    "npz_obj": "6852eddee888fce984dbe7734f90bfccd185e8b4d11affb8141434d5362b5cb6",
    "npz_obj_mod": "2c7d32dbf0167750510b6d7c30788665537210246024b30d9aa6545228ecb3bc",
    "number_orc": "b5c96cb8ed8306cc2c90f3bb65a4ba1c4d27c004bdb34855bfc7ec2973c934ac",
    "number_prep": "5c6a54fa244df2962b0700a2a6d6e03b8c0db8a1482cccfe64d16d01f8b3eeca",
    "number_src": "8c3a1db336d275fe7d10dac418450f83fc40c5456e94beb3a547ce314753f6df",
    "reflexive_orc_fem": "d18ce6a3a970b1356721ed8415e400b89020b5e0d76a3017d6be28689404b7b7",
    "reflexive_orc_masc": "03d31c93a4225e94decf38fe0c28cd01e869da2f209ae1ef7fb1d5c310323e7c",
    "reflexive_prep_fem": "e192369294f0780b1133349ec3d9a75532b0bce310ae50ddab9b2e2d394137e9",
    "reflexive_prep_masc": "81934e17431b72a553ab3a501471cb0b0eaa101ca7f78799abc48905a21f16ca",
    "reflexive_src_fem": "4e821bfd260762d996a72989fa350e64802e4f22e2188c0d5f58abcce2160a58",
    "reflexive_src_masc": "645ef6786dc63433c407de9d0085233df3b212579bef7b04f6e20493d37ec312",
    "subordination": "065fc960d7346cd96f152c389c36816bf330b415661319e7dc6022ff610855b4",
    "subordination_orc-orc": "91232f6eb5247b5fdccb399af642eb86411e099db2ba91b45b434401326a3497",
    "subordination_pp-pp": "e9eb380ba720048c4b6a503c23ccef2680db55bdd4093b41afb0d281ae0bb912",
    "subordination_src-src": "f0b84b08402fbde49b9e2ae07db0a3e663ff149a4dcffc4c8c931ef8bbc843a5",
}
_LEFT_OUT = ("fgd-embed3", "fgd-embed4", "nn-nv-rpl")  # of the paper's mean
_PHENOMENA = {
    "agreement": ("number",),
    "center_embedding": ("center",),
    "garden_path": ("mvrr", "npz", "nn-nv"),
    "licensing": ("npi", "reflexive"),
    "long_distance": ("fgd", "cleft"),
    "subordination": ("subordination",),
}


class SyntaxGym(Suite):
    """The SyntaxGym benchmark. Nothing is downloaded until `splits` is called."""

    name = "syntaxgym"
    description = "SyntaxGym: 31 suites of English items that test surprisal by region, for a language model"
    start_token = False  # as for the published scores

    def splits(self, settings: DataSettings) -> Splits:
        """Download the files if need be. The paper's 31 suites are `test`, and the other three `extra`."""
        paths = fetch(
            [
                Remote(f"{BASE_URL}/{name}.json", f"syntaxgym/{name}.json", each)
                for name, each in SHA256.items()
            ]
        )
        splits: dict[str, list[Example]] = {"test": [], "extra": []}
        for name, path in zip(SHA256, paths, strict=True):
            phenomenon = next(key for key, starts in _PHENOMENA.items() if name.startswith(starts))
            for row in self.read(path, {}):
                if row.item:  # as published. No item of fgd_hierarchy can satisfy both of its formulas.
                    del row.item["formulas"][1:]
                tags = f"phenomenon={phenomenon}", f"suite={name}"
                splits["extra" if name in _LEFT_OUT else "test"].append(replace(row, tags=tags))
        return splits
