"""Lays a plan out as rings and nodes, and walks them."""
