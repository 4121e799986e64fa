"""Draws a recorder's snapshot with Bokeh, and brings the figures up to date from later ones."""
