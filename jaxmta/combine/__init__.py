"""Joins of two families, in which one model informs another."""

__all__: list[str] = []
