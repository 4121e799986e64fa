"""Time zone abbreviations, which change within a column when daylight saving starts or ends."""

_OFFSETS_H = {
    -10: "HST",
    -9: "AKST HDT",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "EST CDT",
    -4: "AST EDT",
    -3.5: "NST",
    -3: "ADT",
    -2.5: "NDT",
    0: "UTC GMT WET",
    1: "CET MEZ MET BST WEST",
    2: "CEST MESZ MEST EET SAST",
    3: "EEST MSK IDT",
    8: "AWST HKT SGT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_OFFSETS_S = {
    name: int(3600 * hours) for hours, names in _OFFSETS_H.items() for name in names.split()
}
# IST is Irish summer time beside GMT, Israel's standard time beside IDT, and India's by itself.
_OFFSETS_BY_FIRST_ZONE_S = {
    "GMT": _OFFSETS_S | {"IST": 3600},
    "IDT": _OFFSETS_S | {"IST": 7200},
    "IST": {"IST": 0, "GMT": -3600, "IDT": 3600},
}


def get_zone_offsets(first_zone: str) -> dict[str, int]:
    """Return the UTC offset in seconds of each zone that may follow `first_zone` in a column.

    The result is empty for an unknown zone. After IST, offsets are relative to IST.
    """
    offsets = _OFFSETS_BY_FIRST_ZONE_S.get(first_zone, _OFFSETS_S)
    return offsets if first_zone in offsets else {}
