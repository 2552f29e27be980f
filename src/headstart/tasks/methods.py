"""How a paper names each built-in task. `[@key]` cites an entry of report/references.bib."""

_MUELLER = "after the design of @mueller2022"
_PARSING = "as preprocessed by @dong2016 and split by @koch2018"

IN_WORDS = {
    "question-en": f"English question formation, {_MUELLER}",
    "question-do-en": "English question formation with *do*, after the design of @mccoy2020",
    "question-de": f"German question formation, {_MUELLER}",
    "passive-en": f"English passivisation, {_MUELLER}",
    "passive-de": f"German passivisation, {_MUELLER}",
    "passive-rc-en": f"English passivisation, {_MUELLER} but with relative clauses",
    "question-en-de": f"question formation that is learned in English and tested in German, {_MUELLER}",
    "passive-en-de": f"passivisation that is learned in English and tested in German, {_MUELLER}",
    "tense-en": "English tense reinflection, after the design of @mccoy2020",
    "atis": f"the semantic parsing corpus ATIS, {_PARSING}",
    "geo": f"the semantic parsing corpus GEO, {_PARSING}",
    "jobs": f"the semantic parsing corpus JOBS, {_PARSING}",
    "cogs": "COGS [@kim2020]",
    "scan-simple": "the simple split of SCAN [@lake2018]",
    "scan-length": "the length split of SCAN [@lake2018]",
    "scan-jump": "the split of SCAN that adds the primitive *jump* [@lake2018]",
    "blimp": "the minimal pairs of BLiMP [@warstadt2020]",
    "minimal-pairs": "a set of minimal pairs",
    "syntaxgym": "the SyntaxGym test suites of @hu2020, each of which counts the same",
    "suite": "a test suite of predictions about the surprisal of regions, in the format of @hu2020",
    "plain": "a set of sources with their targets",
}
