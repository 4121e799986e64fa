"""The argument parser of every command. It never discards a value of a repeated option."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from kafflow.errors import UsageError

# The namespace attribute that maps each option's `dest` to its first spelling and value.
_FIRST_USES = "_first_uses"


def _store_once(action: Action, namespace: Namespace, spelling: str, value: Any) -> None:
    first_uses = vars(namespace).setdefault(_FIRST_USES, {})
    first_spelling, first_value = first_uses.setdefault(action.dest, (spelling, value))
    if first_spelling != spelling and first_value != value:
        raise UsageError(
            f"{action.option_strings[0]}: expected one value, got {first_spelling} and {spelling}"
        )
    setattr(namespace, action.dest, value)


class _StoreOnce(Action):
    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None
    ) -> None:
        _store_once(self, namespace, repr(str(values)), values)


class SwitchOnce(BooleanOptionalAction):
    """`--NAME` and `--no-NAME`, of which a command may have only one."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None
    ) -> None:
        """Store whether `option` is the positive form."""
        _store_once(self, namespace, str(option), option == self.option_strings[0])


class CommandParser(ArgumentParser):
    """An option that takes one value may be repeated only with that same value."""

    def __init__(self, name: str, description: str) -> None:
        super().__init__(f"kafflow {name}", description=description, allow_abbrev=False)
        self.register("action", None, _StoreOnce)
