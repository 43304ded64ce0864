"""Find the conversion factors for the suffixes of one column's amounts, such as 500K or 3 kg."""

from collections.abc import Collection

MULTIPLIERS = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "m": 1e6, "G": 1e9, "bn": 1e9, "T": 1e12}
B_SUFFIXES = ("B", "b")
B_FACTORS = {"billions": 1e9, "bytes": 1.0}
SI_PREFIXES = {"": 1.0, "n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "k": 1e3, "K": 1e3}
SI_PREFIXES |= {"M": 1e6, "G": 1e9, "T": 1e12}
SECONDS_PER_UNIT = {
    name: float(seconds)
    for seconds, names in (
        (1e-3, "ms"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (7 * 86400, "w wk wks week weeks"),
        (30.4375 * 86400, "mo month months"),
        (365.25 * 86400, "y yr yrs year years"),
    )
    for name in names.split()
}
LEDGER_SIGNS = {"": 1.0, "DR": 1.0, "Dr": 1.0, "CR": -1.0, "Cr": -1.0}  # debit and credit
ORDINAL_SUFFIXES = frozenset({"st", "nd", "rd", "th"})


def get_unit_stem(suffix: str) -> str:
    """A key that is equal for Mile and miles. Letter case matters in symbols such as mWh and MWh."""
    is_symbol = len(suffix) <= 2 or (suffix[1].isupper() and not suffix.isupper())
    return suffix if is_symbol else suffix.casefold().removesuffix("s")


def are_multipliers(units: Collection[str]) -> bool:
    """Whether `units` are magnitudes, as in 500K and 1.2M. Alone, m, b and G more often name a unit."""
    suffixes = set(units) - {""}
    if "G" in suffixes and suffixes.isdisjoint("kKMT"):
        return False
    return len(units) > 1 and suffixes <= {*MULTIPLIERS, *B_SUFFIXES} and not suffixes <= {"m", "b"}


def find_unit_factors(units: Collection[str], is_mostly_suffixed: bool) -> dict[str, float] | None:
    """Map each acceptable suffix to its factor, or return None if `units` are not convertible.

    The empty suffix denotes a bare number. Multipliers omit `B_SUFFIXES`, whose factor depends on the cells.
    """
    suffixes = sorted(set(units) - {""})
    if not suffixes:
        return {"": 1.0}
    if len(units) > 1 and LEDGER_SIGNS.keys() >= set(suffixes):
        return LEDGER_SIGNS
    if are_multipliers(units):
        return MULTIPLIERS
    stems = set(map(get_unit_stem, suffixes))
    if len(stems) == 1:
        return dict.fromkeys(["", *suffixes], 1.0) if is_mostly_suffixed else None
    if SECONDS_PER_UNIT.keys() >= set(suffixes):
        # Beside years, as in the ages 3y and 7m, "m" means months.
        has_years = any(suffix.startswith("y") for suffix in suffixes)
        return SECONDS_PER_UNIT | {"m": SECONDS_PER_UNIT["month" if has_years else "minute"]}
    for base in (suffixes[0], suffixes[0][1:]):
        factors = {prefix + base: factor for prefix, factor in SI_PREFIXES.items()}
        if base and factors.keys() >= set(suffixes):
            return factors
    return None
