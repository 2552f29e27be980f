"""Models: text in, text out. Each pairs a codec (text and ids) with a network (ids and scores)."""
