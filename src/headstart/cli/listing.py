"""`headstart list`: show what is built in."""

import headstart


def listing() -> None:
    """Show the built-in tasks, model kinds and studies."""
    for group, entries in headstart.catalogue().items():
        print(f"{group}:", *(f"  {name:<24}{description}" for name, description in entries.items()), sep="\n")
