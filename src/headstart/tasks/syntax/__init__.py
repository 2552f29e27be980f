"""Syntax tasks whose training rows fit several rules, made from a grammar and rules over its trees."""

from headstart.tasks.syntax.grammar import Grammar
from headstart.tasks.syntax.task import GrammarTask
from headstart.tasks.syntax.tree import Tree

__all__ = ["Grammar", "GrammarTask", "Tree"]
