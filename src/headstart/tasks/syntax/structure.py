"""Structure tags for the built-in grammars."""

from headstart.tasks.syntax.tree import Tree


def structure_tags(sentence: Tree) -> list[str]:
    """Return tags that say where the sentence has relative clauses and prepositional phrases."""
    subject, predicate = sentence.child("NP"), sentence.child("VP")
    phrases = {"subject": subject}
    if predicate.has("NP"):
        phrases["object"] = predicate.child("NP")
    modifiers = {role: found for role, phrase in phrases.items() if (found := _modifier(phrase))}
    tags = [f"{each.label.lower()}-on-{role}" for role, each in modifiers.items()] or ["no-modifier"]
    nested = [
        f"{inner.label.lower()}-in-{role}-{outer.label.lower()}"
        for role, outer in modifiers.items()
        if outer.has("NP") and (inner := _modifier(outer.child("NP")))
    ]
    return tags + ["subject-not-first"] * bool(subject.start) + ["deeper"] * bool(nested) + nested


def _modifier(phrase: Tree) -> Tree | None:
    return phrase.child("RC") if phrase.has("RC") else phrase.child("PP") if phrase.has("PP") else None
