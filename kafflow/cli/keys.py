"""The command that makes keys."""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path


def keygen_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Write a pair of CURVE keys."""
    parser.add_argument(
        "name",
        nargs="?",
        default="kafflow",
        type=Path,
        help="writes NAME.key and NAME.key_secret; it may start with a folder (default: kafflow)",
    )
    options = parser.parse_args(arguments)
    from kafflow.net.keys import generate

    public, secret = generate(options.name)
    print(f"Secret key, to keep on this machine:   {secret}")
    print(f"Public key, to give to the other end:  {public}")
