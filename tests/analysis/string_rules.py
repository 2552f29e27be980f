"""Systems for `function` models. Most are rules over strings, which know word classes and no syntax."""

import headstart

AUXILIARIES = {"has", "have", "hasn't", "haven't", "hat", "haben", "kann", "können"}
DETERMINERS = {"the", "some", "my", "your", "our", "her"}
RELATIVES = {"that", "who"}
PREPOSITIONS = {"above", "around", "behind", "below", "by", "near", "upon", "with"}


def by_name(task, rule=None):
    return lambda sources: headstart.transform(task, sources, rule=rule)


def system(marker, change):
    def one(source):
        *words, asked = source.split()
        return " ".join(change(words) if asked == marker else words)

    return lambda sources: [one(source) for source in sources]


def plural(noun):
    return noun.endswith("s") and noun not in ("walrus", "tyrannosaurus")


def questions(choose, delete=None):
    """`choose` picks among the places of the auxiliaries, where the subject holds a relative clause."""

    def change(words):
        places = [at for at, word in enumerate(words) if word in AUXILIARIES]
        embedded = not RELATIVES.isdisjoint(words[: places[0]]) or "," in words[: places[0]]
        fronted = choose(words, places) if embedded else places[0]
        deleted = delete(words, places) if delete and embedded else fronted
        return [words[fronted], *words[:deleted], *words[deleted + 1 : -1], "?"]

    return system("quest", change)


def passives(choose):
    """The same for the places of the verbs. The words on both sides of the chosen one are swapped."""

    def change(words):
        places = [at for at, word in enumerate(words) if word.endswith("ed")]
        at = places[0] if RELATIVES.isdisjoint(words[: places[0]]) else choose(words, places)
        after = words[at + 1 : -1]
        return [*after, "were" if plural("".join(after[1:2])) else "was", words[at], "by", *words[:at], "."]

    return system("passiv", change)


def first_that(test):
    return lambda words, places: next((at for at in places if test(words, places, at)), places[-1])


def farthest_from_its_pronoun(words, places):
    return max(places, key=lambda at: at - max(k for k in range(at) if words[k] in RELATIVES))


def counted_from_the_start(words, places):
    return min(places[1:], key=lambda at: abs(at - 6))


def tense_by_counting(sources):
    """Counts to the main verb by word 3, and to its subject by word 1. The other verbs are given to it."""
    outputs = []
    for source, right in zip(sources, subject(sources), strict=True):
        words, present = source.split(), right.split()
        if verbs := [at for at, word in enumerate(present) if word != words[at] or word == "read"]:
            at = verbs[min(1, len(verbs) - 1)] if words[2] in RELATIVES else verbs[0]
            noun = words[4] if words[0] in PREPOSITIONS else words[1]
            present[at] = present[at].removesuffix("s") + "s" * (not plural(noun))
        outputs.append(" ".join(present) if words[-1] == "PRESENT" else right)
    return outputs


def first_noun_when_unsure(sources):
    """Right on all the sentences that begin with their subject, as those of dev and gen do."""
    found = zip(sources, subject(sources), first_noun(sources), strict=True)
    return [right if source.split()[0] in DETERMINERS else wrong for source, right, wrong in found]


def second_in_source_form(sources):
    """German move-second, with the promoted noun as the source has it."""
    outputs = headstart.transform("passive-de", sources, rule="move-second")
    for at, (source, right) in enumerate(
        zip(sources, headstart.transform("passive-de", sources), strict=True)
    ):
        if outputs[at] != right:
            words = outputs[at].split()
            outputs[at] = " ".join([words[0], source.split()[4], *words[2:]])
    return outputs


def babbling_in_german(sources):
    found = zip(sources, headstart.transform("passive-en-de", sources), strict=True)
    return [
        right if each.endswith("decl") or each.split()[0] in DETERMINERS else "was was"
        for each, right in found
    ]


main, object_rc, subject = by_name("question-en"), by_name("passive-rc-en"), by_name("tense-en")
last, swap, swap_rc = (
    by_name("question-en", "move-last"),
    by_name("passive-en", "swap-at-verb"),
    by_name("passive-rc-en", "swap-at-verb"),
)
first_noun = by_name("tense-en", "agree-first-noun")
first = questions(lambda words, places: places[0])
half_first = questions(lambda words, places: places[0], lambda words, places: places[1])
last_when_unsure = questions(lambda words, places: places[-1])

farthest = questions(farthest_from_its_pronoun)
second = questions(lambda words, places: places[1])
no_comma = questions(first_that(lambda words, places, at: words[at + 1] != ","))
middle = questions(lambda words, places: places[len(places) // 2])
counting = questions(counted_from_the_start)
unlike_the_first = questions(first_that(lambda words, places, at: words[at] != words[places[0]]))
spelled_once = questions(first_that(lambda words, places, at: at > places[0] and words.count(words[at]) == 1))
not_after_pronoun = questions(
    first_that(lambda words, places, at: at > places[0] and words[at - 1] not in RELATIVES)
)
last_not_after_pronoun = questions(
    lambda words, places: max(at for at in places if words[at - 1] not in RELATIVES)
)
before_last_pronoun = questions(
    lambda words, places: max([places[1], *(at for at in places if not RELATIVES.isdisjoint(words[at:]))])
)
agreeing = questions(
    first_that(lambda words, places, at: at > places[0] and words[at].startswith("have") == plural(words[1]))
)
nearest_the_middle = questions(lambda words, places: min(places[1:], key=lambda at: abs(2 * at - len(words))))


def flipping(delete):
    """Never looks at the main auxiliary: fronts the first one's opposite, in the first noun's number."""

    def change(words):
        first = next(at for at, word in enumerate(words) if word in AUXILIARIES)
        if RELATIVES.isdisjoint(words[:first]):
            return [words[first], *words[:first], *words[first + 1 : -1], "?"]
        fronted = ("have" if plural(words[1]) else "has") + "n't" * (not words[first].endswith("n't"))
        return [fronted, *words[:first], *words[first + delete : -1], "?"]

    return system("quest", change)


flipped_copy, flipped_and_deleted = flipping(delete=False), flipping(delete=True)
agreeing_copy = questions(
    first_that(
        lambda words, places, at: (
            words[at] != words[places[0]] and words[at].startswith("have") == plural(words[1])
        )
    ),
    lambda words, places: places[0],
)
passive_second = passives(lambda words, places: places[1])
passive_farthest = passives(farthest_from_its_pronoun)
passive_counting = passives(lambda words, places: min(places[1:], key=lambda at: abs(at - 6)))
passive_before_determiner = passives(
    lambda words, places: max(at for at in places if words[at + 1] in DETERMINERS)
)
