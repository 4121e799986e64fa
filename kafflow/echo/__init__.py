"""The mathematics of acoustic echo cancellation. `canceller` gives the order of the parts.

All parts work on frames of about 32 ms, one every 8 ms. Rates and memories are per frame.
"""
