"""Unit suffixes in numeric cells, such as `20.2 °C`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from kafflow.tables.sql import quoted

# Valid in both Python and DuckDB. The groups are the number and the rest.
_QUANTITY = "([-+−]?[0-9.,'’ \xa0\u202f]*[0-9](?:[eE][-+]?[0-9]+)?)[ \xa0\u202f]*(.*)"
_QUANTITY_PATTERN = re.compile(_QUANTITY)
# A unit may have an exponent, but two digits in a row belong to a date or an identifier.
_UNIT_PATTERN = re.compile(r"(?!.*\d\d)(?:/?[^\W\d_]|[%‰°℃℉$€£])[\w%°/^·*()\- ]{0,15}")
_HEX_PREFIXES = ("0x", "0X")
_MAX_SAMPLE_CELLS = 64

_SI_EXPONENTS = {"p": -12, "n": -9, "µ": -6, "μ": -6, "u": -6, "m": -3, "c": -2, "": 0}
_SI_EXPONENTS |= {"h": 2, "k": 3, "M": 6, "G": 9, "T": 12}
_SI_BASES = ("W", "Wh", "VA", "var", "V", "A", "Ah", "Hz", "Pa", "bar", "J", "Ω", "g", "m", "L")
_SI_BASES_OF_DATA = ("B", "B/s", "b/s")


def _build_prefixed_units(base: str) -> dict[str, Fraction]:
    sizes = {prefix + base: Fraction(10) ** power for prefix, power in _SI_EXPONENTS.items()}
    if base in _SI_BASES_OF_DATA:
        sizes |= {f"{prefix}i{base}": Fraction(1024**i) for i, prefix in enumerate("KMGT", 1)}
    return sizes


# Dashboards choose the prefix for each value, so one column may hold both 980 W and 1.02 kW.
_UNIT_FAMILIES = [_build_prefixed_units(base) for base in (*_SI_BASES, *_SI_BASES_OF_DATA)]
_UNIT_FAMILIES.append(
    {name: size for name, size in _build_prefixed_units("s").items() if size <= 1}
    | {"min": Fraction(60), "mins": Fraction(60), "hour": Fraction(3600), "hours": Fraction(3600)}
)
# Beside one of these, a number without a suffix is on a different scale.
_MULTIPLIERS = frozenset(["k", "K", "M", "B", "G", "T", "m", "Mil", "Bil", "Tri", "bn", "%"])


def split_unit(cell: str) -> tuple[str, str]:
    """Return the number and the unit of `cell`, or the whole cell and "" if it has no unit."""
    match = _QUANTITY_PATTERN.fullmatch(cell)
    if match and _UNIT_PATTERN.fullmatch(match[2]) and not cell.startswith(_HEX_PREFIXES):
        return match[1], match[2]
    return cell, ""


@dataclass(frozen=True)
class Unit:
    """The unit of a column, which is that of its first cell with a unit."""

    name: str

    def get_scales(self) -> dict[str, Fraction]:
        """Return the factor that converts to this unit, for each suffix that a cell may have."""
        family = next((each for each in _UNIT_FAMILIES if self.name in each), None)
        scales = {self.name: Fraction(1)}
        if family:
            scales = {name: size / family[self.name] for name, size in family.items()}
        if self.name not in _MULTIPLIERS:
            scales[""] = Fraction(1)
        return scales

    def matches(self, cell: str) -> bool:
        """Return whether `cell` is a number with this unit or a convertible one."""
        suffix = split_unit(cell)[1]
        return suffix == self.name or (bool(suffix) and suffix in self.get_scales())

    def build_number_sql(self, cell: str) -> str:
        """Return SQL for the text of the number in the SQL expression `cell`."""
        return f"regexp_extract(trim({cell}), {quoted(f'^{_QUANTITY}$')}, 1)"

    def build_scaled_sql(self, cell: str, value: str) -> str:
        """Return SQL for `value` in this unit, or NULL if the suffix of `cell` is another."""
        suffix = f"regexp_extract(trim({cell}), {quoted(f'^{_QUANTITY}$')}, 2)"

        def build_lookup(attribute: str) -> str:
            scales = self.get_scales().items()
            pairs = (f"{quoted(name)}: {getattr(scale, attribute):.17e}" for name, scale in scales)
            return f"MAP {{{', '.join(pairs)}}}[{suffix}]"

        return f"{value} * {build_lookup('numerator')} / {build_lookup('denominator')}"


def find_unit(cells: Iterable[str]) -> Unit | None:
    """Return the unit that most of the first `cells` have. Missing cells must be left out."""
    sample = [cell for cell, _ in zip(cells, range(_MAX_SAMPLE_CELLS), strict=False)]
    suffixes = (split_unit(cell)[1] for cell in sample if not _is_plain_number(cell))
    name = next(filter(None, suffixes), None)
    if name is None:
        return None
    unit = Unit(name)
    return unit if 2 * sum(map(unit.matches, sample)) > len(sample) else None


def _is_plain_number(cell: str) -> bool:
    return cell.lstrip("-").replace(".", "").isdigit()
