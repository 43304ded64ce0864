"""Parse one cell as an amount, a duration, a date or a pair of numbers.

`models.onnx_cells` compiles the same grammars into ONNX nodes, so they use only syntax that RE2 supports.
"""

import calendar
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from wasm_core.datasets.text_normalisation import fold_width

MISSING_WORDS = ("", "#n/a", "<na>", "?", "\\n", "n/a", "na", "nan", "null")
# These can be category names, so they mean a missing value only in a numeric column.
MISSING_NUMBER_WORDS = frozenset(
    {*MISSING_WORDS, "none", "nil", "missing", "unknown", "-", "--", "–", "—", ".", "n.a.", "nat"}
)
BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1"), ("off", "on"))
MAX_CELL_LENGTH = 80
SECONDS_PER_DAY = 86400
SPACE = "[ \u00a0\u202f]"
GROUP_SEPARATORS = {mark: f"(?:[{other}'’]|{SPACE})" for mark, other in (".,", ",.")}  # by decimal mark
CURRENCY = re.compile("[$€£¥₹]")
POWER = re.compile(r"\d⁻?[⁰¹²³⁴-⁹]")  # NFKC normalisation would turn 10² into 102
NEGATIVE_FLAGS = ("open", "minus", "inner_minus", "last_minus")

# A group's value: its digits as a number, or for a flag 1 if it matched. Groups that did not match are 0.
# Values are floats here, and graph tensors with the same operators in an ONNX export.
type Groups = Mapping[str, Any]
# Groups that capture digits, and their maximum digit counts. `fraction` follows the decimal mark.
DIGIT_GROUPS = {"whole": 15, "fraction": 12, "exponent": 3, "year": 4, "month": 2, "day": 2}
DIGIT_GROUPS |= dict.fromkeys(("days", "hours", "minutes", "seconds"), 5)


@dataclass(frozen=True)
class Pattern:
    """A regular expression in which `<name>` refers to the group `groups[name]`."""

    template: str
    groups: Mapping[str, str]

    @cached_property
    def names(self) -> list[str]:
        return re.findall(r"<(\w+)>", self.template)

    def render(self, replacements: Mapping[str, str]) -> str:
        """The expression without capture groups, and with `replacements` substituted for some groups."""
        bodies = {**self.groups, **replacements}
        return re.sub(r"<(\w+)>", lambda name: f"(?:{bodies[name[1]]})", self.template)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.render({name: f"(?P<{name}>{self.groups[name]})" for name in self.names}))

    def match(self, text: str) -> re.Match[str] | None:
        if len(text) > MAX_CELL_LENGTH or (not text.isascii() and POWER.search(text)):
            return None
        return self.regex.fullmatch(fold_width(text))


def build_amount_pattern(decimal_mark: str) -> Pattern:
    currency, separator = CURRENCY.pattern, GROUP_SEPARATORS[decimal_mark]
    template = (
        rf"(?:<below>|<above>)?{SPACE}*<open>?(?:<minus>|\+)?(?:{currency}{SPACE}?)?<inner_minus>?"
        rf"<whole>?(?:[{decimal_mark}]<fraction>?)?(?:[eE](?:<exponent_minus>|\+)?<exponent>)?<last_minus>?"
        rf"{SPACE}*(?:{currency}|<unit>)?<close>?"
    )
    groups = {
        "below": "<=?|≤",
        "above": ">=?|≥",
        "open": r"\(",
        "close": r"\)",
        "whole": rf"\d+|[1-9]\d{{0,2}}(?:{separator}\d{{2,3}})*{separator}\d{{3}}",
        "fraction": r"\d+",
        "exponent": r"\d{1,3}",
        "unit": r"%|°?[^\W\d_]{1,8}(?:/[^\W\d_]{1,4})?",
    }
    return Pattern(template, groups | dict.fromkeys((*NEGATIVE_FLAGS[1:], "exponent_minus"), "[-−]"))


AMOUNT_PATTERNS = {mark: build_amount_pattern(mark) for mark in GROUP_SEPARATORS}


class Amount(NamedTuple):
    value: float
    unit: str = ""
    limit: int = 0  # -1 for an upper bound such as <0.5, and 1 for a lower bound


def parse_amount_readings(text: str) -> dict[str, Amount]:
    """The amount that `text` denotes under each decimal mark for which it is valid."""
    readings = {}
    for decimal_mark, pattern in AMOUNT_PATTERNS.items():
        parts = pattern.match(text)
        if parts and (parts["whole"] or parts["fraction"]) and bool(parts["open"]) == bool(parts["close"]):
            sign = "-" if any(parts.group(*NEGATIVE_FLAGS)) else ""
            whole = re.sub(r"\D", "", parts["whole"] or "0")
            exponent = f"{'-' if parts['exponent_minus'] else ''}{parts['exponent'] or 0}"
            value = float(f"{sign}{whole}.{parts['fraction'] or 0}e{exponent}")
            limit = bool(parts["above"]) - bool(parts["below"])
            readings[decimal_mark] = Amount(value, parts["unit"] or "", limit)
            if "." not in text and "," not in text:
                return dict.fromkeys(AMOUNT_PATTERNS, readings[decimal_mark])
    return readings


def choose_reading(readings: Mapping[str, Amount], decimal_mark: str) -> Amount | None:
    """`decimal_mark` decides a cell that is valid under both marks, such as 1,234."""
    return readings.get(decimal_mark) or next(iter(readings.values()), None)


@dataclass(frozen=True)
class Grammar:
    """`evaluate` computes a value from the groups of the first of `patterns` that matches."""

    patterns: tuple[Pattern, ...]
    evaluate: Callable[[Groups], Any]
    is_valid: Callable[[Groups], bool] = lambda _: True

    def parse(self, text: str) -> Amount | None:
        parts = next(filter(None, (pattern.match(text) for pattern in self.patterns)), None)
        if parts is None or not any(map(str.isdigit, text)):
            return None
        groups: dict[str, float] = defaultdict(float)
        for name, value in parts.groupdict().items():
            if value is not None:
                groups[name] = (
                    float(f".{value}" if name == "fraction" else value) if name in DIGIT_GROUPS else 1
                )
        return Amount(self.evaluate(groups)) if self.is_valid(groups) else None


MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
TIME_GROUPS = {
    **{
        name: rf"\d{{1,{DIGIT_GROUPS[name]}}}"
        for name in ("month", "day", "days", "hours", "minutes", "seconds")
    },
    **{name: f"{name[:3]}(?:{name[3:4]}|{name[3:]})?" for name in MONTH_NAMES},
    "year": r"[12]\d{3}|\d\d",
    "fraction": r"\d+",
    "minus": "[-−]",
    "am": r"a\.?m\.?",
    "pm": r"p\.?m\.?",
}
SECONDS = "<seconds>(?:[.,]<fraction>)?"
HALF_DAY = f"{SPACE}*(?:<am>|<pm>)"


def compute_seconds(groups: Groups) -> Any:
    is_noon_or_midnight = (groups["am"] + groups["pm"]) * (groups["hours"] > 11)
    hours = groups["hours"] + 12 * (groups["pm"] - is_noon_or_midnight) + 24 * groups["days"]
    seconds = 3600 * hours + 60 * groups["minutes"] + groups["seconds"] + groups["fraction"]
    return seconds * (1 - 2 * groups["minus"])


def build_duration_grammar(two_fields: str) -> Grammar:
    templates = (
        f"(?:<days>{SPACE}*d(?:ays?)?,?{SPACE}*)?<hours>:<minutes>:{SECONDS}(?:{HALF_DAY})?",
        f"<hours>:<minutes>{HALF_DAY}",
        two_fields,
        r"0(?:\.0*)?",
        f"P?(?:<days>{SPACE}*d(?:ays?)?,?{SPACE}*)?T?(?:<hours>{SPACE}*h(?:ours?|rs?)?,?{SPACE}*)?"
        f"(?:<minutes>{SPACE}*m(?:inutes?|ins?)?,?{SPACE}*)?(?:{SECONDS}{SPACE}*s(?:econds?|ecs?)?)?",
    )
    patterns = tuple(Pattern(f"(?i:<minus>?{template})", TIME_GROUPS) for template in templates)
    return Grammar(patterns, compute_seconds)


DURATIONS = build_duration_grammar(f"<minutes>:{SECONDS}")
HOUR_DURATIONS = build_duration_grammar("<hours>:<minutes>")


def get_month(groups: Groups) -> Any:
    return sum((number * groups[name] for number, name in enumerate(MONTH_NAMES, 1)), groups["month"])


def get_year(groups: Groups) -> Any:
    """Two-digit years run from 1969 to 2068, as in POSIX."""
    return groups["year"] + 1900 * (groups["year"] < 100) + 100 * (groups["year"] < 69)


def compute_days(groups: Groups) -> Any:
    """Days since 1970-01-01, by the Julian day number formula. A time zone is ignored."""
    is_early = get_month(groups) < 3
    year, month = get_year(groups) - is_early, get_month(groups) + 12 * is_early - 3
    day = groups["day"] + (groups["day"] < 1)
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469
    return days + compute_seconds(groups) * (1 / SECONDS_PER_DAY)


def is_valid_date(groups: Groups) -> bool:
    year, month = int(get_year(groups)), int(get_month(groups))
    return 1 <= month <= 12 and groups["day"] <= calendar.monthrange(year, month)[1]


def build_date_grammar(*numeric_dates: tuple[str, Mapping[str, str]]) -> Grammar:
    gap = f"(?:[-/.,]|{SPACE})+"
    named_month = f"(?:{'|'.join(f'<{name}>' for name in MONTH_NAMES)})"
    weekday, day = f"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*{gap})?", "<day>(?:st|nd|rd|th)?"
    zone = rf"{SPACE}*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?"
    time = f"(?:(?:T|,?{SPACE}+)<hours>:<minutes>(?::{SECONDS})?(?:{HALF_DAY})?{zone})?"
    full_year = TIME_GROUPS | {"year": r"[12]\d{3}"}
    dates = (
        ("<year>[-/.]<month>[-/.]<day>", full_year),
        ("<year>[-/]<month>", full_year),
        *numeric_dates,
        (f"{weekday}{day}{gap}{named_month}{gap}<year>", TIME_GROUPS),
        (f"{weekday}{named_month}{gap}(?:{day}{gap})?<year>", full_year),
    )
    patterns = tuple(Pattern(f"(?i:{date}{time})", groups) for date, groups in dates)
    return Grammar(patterns, compute_days, is_valid_date)


DAY_FIRST, MONTH_FIRST = "<day>[-/.]<month>[-/.]<year>", "<month>[-/.]<day>[-/.]<year>"
DATES = {
    "day-first": build_date_grammar((DAY_FIRST, TIME_GROUPS)),
    "month-first": build_date_grammar((MONTH_FIRST, TIME_GROUPS)),
    "year-first": build_date_grammar(("<year>[-/]<month>[-/]<day>", TIME_GROUPS)),
}
# A field over 12 must be the day. For a graph whose training table showed no date order.
LATE_DAY = {"day": r"1[3-9]|[23]\d"}
UNAMBIGUOUS_DATES = build_date_grammar(
    (DAY_FIRST, TIME_GROUPS | LATE_DAY),
    (MONTH_FIRST, TIME_GROUPS | LATE_DAY),
    ("<day>[.]<month>[.]<year>", TIME_GROUPS),
)


def build_pair_grammar(field_index: int) -> Grammar:
    """One number of a pair such as 120/80 or 1920x1080. Three decimals could be a group of thousands."""
    groups = {"whole": r"\d{1,5}", "fraction": r"\d{1,2}"}
    number = Pattern("<whole>(?:[.,]<fraction>)?", groups)
    first, second = (number.template if index == field_index else number.render({}) for index in range(2))
    pattern = Pattern(f"{first}{SPACE}?[/x×]{SPACE}?{second}(?:{SPACE}?mm{SPACE}?Hg)?", groups)
    return Grammar((pattern,), lambda groups: groups["whole"] + groups["fraction"])


PAIR_FIELDS = (build_pair_grammar(0), build_pair_grammar(1))


@lru_cache(maxsize=4096)
def is_quantity(text: str) -> bool:
    """Whether `text` is an amount, a duration or a date."""
    if not any(map(str.isdigit, text[:MAX_CELL_LENGTH])):
        return False
    grammars = (DURATIONS, *DATES.values())
    return bool(parse_amount_readings(text)) or any(grammar.parse(text) for grammar in grammars)


def format_number(number: float) -> str:
    """The canonical text of a number, which is the same for 5 and 5.0."""
    return f"{number + 0:.15g}"
