"""Structure tags for the built-in grammars."""

from headstart.tasks.syntax.tree import Tree


def modifiers(sentence: Tree) -> list[str]:
    """Which of the subject and the object has a relative clause or a prepositional phrase."""
    phrases = {"subject": sentence.child("NP")}
    predicate = sentence.child("VP")
    if predicate.has("NP"):
        phrases["object"] = predicate.child("NP")
    tags = []
    for role, phrase in phrases.items():
        if phrase.has("RC"):
            tags.append(f"rc-on-{role}")
        elif phrase.has("PP"):
            tags.append(f"pp-on-{role}")
    return tags or ["no-modifier"]
