"""Structure tags for the built-in grammars."""

from headstart.tasks.syntax.tree import Tree


def structure_tags(sentence: Tree) -> list[str]:
    """Return tags that say where the sentence has relative clauses and prepositional phrases."""
    subject, predicate = sentence.child("NP"), sentence.child("VP")
    phrases = {"subject": subject}
    if predicate.has("NP"):
        phrases["object"] = predicate.child("NP")
    tags = [
        f"rc-on-{role}" if phrase.has("RC") else f"pp-on-{role}"
        for role, phrase in phrases.items()
        if phrase.features["mod"] != "none"
    ] or ["no-modifier"]
    if subject.start:
        tags.append("subject-not-first")
    if subject.features["mod"] == "deeper":
        tags.append("deeper")
    return tags
