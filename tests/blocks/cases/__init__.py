"""The cases of the contract suite, in a module for each area. A module may define:

PROCESSORS, SOURCES, SINKS: settings by case, whose first word is the block's type. The inputs are
    the inlets `a` and `b`, two channels each.
AHEAD: for a case, more blocks between the inlets and it.
HELD_BACK: for a type, how many rows it may hold back.
ELSEWHERE: the types that need a device or a peer, and keep the promises in tests of their own.
"""

import importlib
import pkgutil

RATE, LENGTH = 8000, 900


def gathered(name):
    modules = (f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__))
    tables = (getattr(importlib.import_module(module), name, {}) for module in modules)
    return {
        key: table[key] if isinstance(table, dict) else None for table in tables for key in table
    }
