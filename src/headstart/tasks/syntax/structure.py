"""Structure tags for the built-in grammars."""

from headstart.tasks.syntax.tree import Tree

MODIFIERS = {"RC": "rc", "PP": "pp"}


def structure_tags(sentence: Tree) -> list[str]:
    """Return tags that say where the sentence has relative clauses and prepositional phrases."""
    subject, predicate = sentence.child("NP"), sentence.child("VP")
    phrases = (
        {"subject": subject, "object": predicate.child("NP")} if predicate.has("NP") else {"subject": subject}
    )
    tags, deeper = [], False
    for role, phrase in phrases.items():
        if len(phrase.words) > 2:  # A modifier follows the determiner and the noun.
            modifier = phrase.children[-1]
            tags.append(f"{MODIFIERS[modifier.label]}-on-{role}")
            deeper = deeper or any(len(inner.words) > 2 for inner in modifier.find_all("NP"))
    return (tags or ["no-modifier"]) + ["subject-not-first"] * (subject.start > 0) + ["deeper"] * deeper
