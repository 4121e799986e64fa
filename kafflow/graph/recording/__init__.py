"""Keeps what the blocks' pictures need as a graph runs, in fixed memory."""
