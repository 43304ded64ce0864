"""Parse and look up string cells in an ONNX graph, with the same results as `wasm_core.datasets`.

ONNX can test a string against a regular expression, but cannot capture groups, and its case conversion
depends on the system's locales. So a digit or an index is recovered with one expression for each bit.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

import numpy as np

from wasm_core.datasets import cell_parsing
from wasm_core.datasets.categories import DECIMAL_FRACTION, NUMERAL, get_category_key, index_by_key
from wasm_core.datasets.cell_parsing import DIGIT_GROUPS, NEGATIVE_FLAGS, Grammar, Pattern
from wasm_core.datasets.features import MAX_TRAINING_INPUT, CategoricalFeature, TextFeature
from wasm_core.datasets.quantities import Notation
from wasm_core.datasets.text_normalisation import fold_width
from wasm_core.datasets.tokeniser import is_unspaced
from wasm_core.nn.onnx_graph import OnnxGraph, to_int64

STRING_OPSET = 20
WHITESPACE, PUNCTUATION, NEVER = r"[\s\pZ]", r"[^\pL\pN]", r"[^\x00-\x{10FFFF}]"
CELL_PADDING = r"[\s\pZ\x{200B}\x{FEFF}]"
DOTTED_I = "İ"  # its lower case is two code points, which RE2 does not match with it
WORD_DELIMITERS = "\n\r\t\u00a0\u3000 "
DIGITS_BY_BIT = ("[13579]", "[2367]", "[4567]", "[89]")
# Latin-1's no-break space and micro sign, the typographic spaces, and the small, full- and half-width forms.
VARIANT_CODE_POINTS = (
    0xA0,
    0xB5,
    *range(0x2000, 0x200B),
    0x202F,
    0x205F,
    0x3000,
    *range(0xFE50, 0xFE6C),
    *range(0xFF01, 0xFFEF),
)
UNIT_SIGN_CODE_POINTS = (*range(0x2100, 0x2150), *range(0x3300, 0x3400))  # such as ℃ and ㎏
# The syntax that `widen_expression` keeps, or else one atom: a class, an escape or a character.
EXPRESSION_TOKEN = re.compile(
    r"\(\?[is]*:|\{[\d,]+\}|\[(?:\^|\\s)[^]]*]|(?P<atom>\[(?:\\.|[^]\\])+]|\\.|[^()|?*+.])"
)
MAX_PATTERN_LENGTH = 6000  # longer expressions exhaust RE2's DFA memory, which is slow and logs errors
DIGIT_COUNTS = {
    "duration": DIGIT_GROUPS | {"fraction": 6},
    "date": DIGIT_GROUPS | {"hours": 2, "minutes": 2, "seconds": 2, "fraction": 3},
    "pair": {"whole": 5, "fraction": 2},
}


@cache
def group_variants(code_points: tuple[int, ...]) -> dict[str, str]:
    """The characters among `code_points` that `fold_width` changes, by the text that it gives."""
    variants: dict[str, str] = defaultdict(str)
    for character in map(chr, code_points):
        if (folded := fold_width(character)) != character:
            variants[folded] += character
    return dict(variants)


@cache
def widen_atom(atom: str) -> str:
    variants = group_variants(VARIANT_CODE_POINTS)
    is_literal = len(atom) == 1
    keys = [atom] if is_literal else re.findall(atom, "".join(key for key in variants if len(key) == 1))
    if not (characters := "".join(variants.get(key, "") for key in keys)):
        return atom
    return (
        f"{atom[:-1]}{characters}]"
        if atom[0] == "["
        else f"[{re.escape(atom) if is_literal else atom}{characters}]"
    )


def widen_expression(expression: str) -> str:
    """Make `expression` also match the characters that `fold_width` turns into its own, such as ￥ for ¥."""
    return EXPRESSION_TOKEN.sub(lambda token: widen_atom(token[0]) if token["atom"] else token[0], expression)


@dataclass(frozen=True)
class Tensor:
    """A float64 value of a graph, with Python's operators. A comparison gives 0 or 1."""

    graph: OnnxGraph
    name: str

    def apply(self, operator: str, *others: Tensor | float) -> Tensor:
        operands = (other.name if isinstance(other, Tensor) else other for other in others)
        name = self.graph.add_double_node(operator, self.name, *operands)
        return Tensor(
            self.graph, self.graph.add_cast(name, np.float64) if operator in ("Less", "Greater") else name
        )

    def __add__(self, other: Tensor | float) -> Tensor:
        return self.apply("Add", other)

    def __mul__(self, other: Tensor | float) -> Tensor:
        return self.apply("Mul", other)

    def __sub__(self, other: Tensor | float) -> Tensor:
        return self.apply("Sub", other)

    def __rsub__(self, other: float) -> Tensor:
        return self.apply("Neg") + other

    def __floordiv__(self, other: float) -> Tensor:
        return self.apply("Div", other).apply("Floor")

    def __lt__(self, other: float) -> Tensor:
        return self.apply("Less", other)

    def __gt__(self, other: float) -> Tensor:
        return self.apply("Greater", other)

    __radd__, __rmul__ = __add__, __mul__

    def mask(self, is_valid: Tensor) -> str:
        """The values, with NaN where `is_valid` is 0."""
        return self.graph.add_double_node(
            "Where", self.graph.add_cast(is_valid.name, np.bool_), self.name, np.nan
        )


@dataclass(frozen=True)
class Strings:
    """A graph's string value, of shape (count, 1). Matching ignores `padding` at both ends."""

    graph: OnnxGraph
    name: str
    padding: str = CELL_PADDING
    folds_width: bool = False

    def count_matches(self, expressions: Sequence[str], weights: Sequence[float] = (1,)) -> Tensor:
        """The sum of the weights of the expressions that match."""
        graph = self.graph
        graph.require_opset(STRING_OPSET)
        if self.folds_width:
            expressions = list(map(widen_expression, expressions))
        patterns = (f"{self.padding}*(?:{expression}){self.padding}*" for expression in expressions)
        matches = [graph.add_node("RegexFullMatch", self.name, pattern=pattern) for pattern in patterns]
        flags = graph.add_cast(graph.add_node("Concat", *matches, axis=1), np.float64)
        return Tensor(graph, graph.add_node("MatMul", flags, np.array(weights, np.float64)[:, None]))

    def match(self, pattern: Pattern, **replacements: str) -> Tensor:
        return self.count_matches([pattern.render(replacements)])

    def read_digits(self, pattern: Pattern, group: str, digit_count: int, separator: str = NEVER) -> Tensor:
        """The number in `group`, or 0 if it is absent. Only meaningful where `pattern` matches."""
        expressions, weights = [], []
        for position in range(digit_count):
            for bit, digits in enumerate(DIGITS_BY_BIT):
                if group == "fraction":
                    probe, power = rf"\d{{{position}}}{digits}\d*", -1 - position
                else:
                    probe, power = (
                        rf"(?:\d(?:\d|{separator})*)?{digits}(?:{separator}?\d){{{position}}}",
                        position,
                    )
                expressions.append(pattern.render({group: probe}))
                weights.append(2**bit * 10.0**power)
        return self.count_matches(expressions, weights) * self.read_flag(pattern, group)

    def read_flag(self, pattern: Pattern, *groups: str) -> Tensor:
        """1 if the match needs one of `groups`. Only meaningful where `pattern` matches."""
        return 1 - self.match(pattern, **dict.fromkeys(groups, NEVER))

    def has_digit(self) -> Tensor:
        return self.count_matches([r"(?s:.*\d.*)"])

    def find_index(self, expressions: Sequence[str]) -> Tensor:
        """The index of the one expression that matches, or -1."""
        probes, weights = [], []
        for start, chunk in split_by_length(expressions):
            probes.append("|".join(chunk))
            weights.append(start + 1)
            for bit in range((len(chunk) - 1).bit_length()):
                probes.append("|".join(text for index, text in enumerate(chunk) if index >> bit & 1))
                weights.append(2**bit)
        return self.count_matches(probes, weights).apply("Min", len(expressions)) - 1


def split_by_length(expressions: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    start = length = 0
    for stop, expression in enumerate(expressions, 1):
        if (length := length + len(expression)) > MAX_PATTERN_LENGTH or stop == len(expressions):
            yield start, expressions[start:stop]
            start, length = stop, 0


def emit_grammar(cells: Strings, grammar: Grammar, digit_counts: Mapping[str, int]) -> str:
    """`Grammar.parse` for every cell. A cell that does not parse gives NaN."""
    unmatched = has_digit = cells.has_digit()
    groups: dict[str, Tensor | float] = defaultdict(float)
    for pattern in grammar.patterns:
        is_first_match = cells.match(pattern) * unmatched
        unmatched -= is_first_match
        for name in pattern.names:
            is_numeric = name in digit_counts
            value = (
                cells.read_digits(pattern, name, digit_counts[name])
                if is_numeric
                else cells.read_flag(pattern, name)
            )
            groups[name] += value * is_first_match
    return grammar.evaluate(groups).mask(has_digit - unmatched)


def emit_amounts(cells: Strings, notation: Notation, decimal_mark: str) -> tuple[str, str]:
    """Each cell's value, or NaN, and its `Amount.limit`."""
    units_by_factor: dict[float, list[str]] = defaultdict(list)
    for unit, factor in notation.units.items():
        unit_signs = group_variants(UNIT_SIGN_CODE_POINTS).get(unit, "")
        units_by_factor[factor] += [re.escape(unit), *unit_signs] if unit else []
    unit_expressions = {factor: "|".join(units) for factor, units in units_by_factor.items() if units}
    unmatched = has_digit = cells.has_digit()
    values = limits = has_digit * 0
    for mark in sorted(cell_parsing.AMOUNT_PATTERNS, key=lambda mark: mark != decimal_mark):
        generic, separator = cell_parsing.AMOUNT_PATTERNS[mark], cell_parsing.GROUP_SEPARATORS[mark]
        pattern = Pattern(
            generic.template, {**generic.groups, "unit": "|".join(unit_expressions.values()) or NEVER}
        )
        is_first_match = cells.match(pattern) * unmatched
        unmatched -= is_first_match
        whole = cells.read_digits(pattern, "whole", DIGIT_GROUPS["whole"], separator)
        fraction, exponent = (
            cells.read_digits(pattern, name, DIGIT_GROUPS[name]) for name in ("fraction", "exponent")
        )
        exponent *= (1 - 2 * cells.read_flag(pattern, "exponent_minus")) * is_first_match
        has_unit = cells.read_flag(pattern, "unit")
        factors = (1 - has_unit) * notation.units.get("", 0)
        for factor, expression in unit_expressions.items():
            factors += has_unit * cells.match(pattern, unit=expression) * factor
        signs = (1 - 2 * cells.read_flag(pattern, *NEGATIVE_FLAGS)) * is_first_match
        values += (whole + fraction) * (exponent * np.log(10).item()).apply("Exp") * factors * signs
        limits += (cells.read_flag(pattern, "above") - cells.read_flag(pattern, "below")) * is_first_match
    return values.mask(has_digit - unmatched), limits.name


def emit_quantities(cells: Strings, notation: Notation, decimal_mark: str) -> tuple[str, str | None]:
    """`quantities.parse_quantities` for a column of strings."""
    cells = replace(cells, folds_width=True)
    if notation.kind == "number":
        return emit_amounts(cells, notation, notation.decimal_mark or decimal_mark or ".")
    dates = cell_parsing.DATES.get(notation.date_order, cell_parsing.UNAMBIGUOUS_DATES)
    grammar = dates if notation.kind == "date" else notation.grammar
    return emit_grammar(cells, grammar, DIGIT_COUNTS[notation.kind]), None


def escape_text(text: str) -> str:
    """An expression for `text` with any whitespace between its words, and its accents composed or not."""

    def escape_character(character: str) -> str:
        if character == " ":
            return f"{WHITESPACE}+"
        decomposed = unicodedata.normalize("NFD", character)
        return re.escape(character) if decomposed == character else f"(?:{character}|{re.escape(decomposed)})"

    parts = ("".join(map(escape_character, part)) for part in text.split(DOTTED_I.lower()))
    return f"(?:{DOTTED_I}|{DOTTED_I.lower()})".join(parts)


def describe_numeral(numeral: str, decimal_mark: str) -> str:
    """An expression for the other spellings of a number, such as 1.0 and 1e+00 for 1."""
    mark, (whole, _, fraction) = f"[.{decimal_mark}]", numeral.partition(".")
    mantissa, exponent = f"{Decimal(numeral).normalize():e}".split("e")
    leading, _, rest = mantissa.partition(".")
    scientific = f"{leading}(?:{mark}{rest}0*){'' if rest else '?'}e[{exponent[0]}]0*{exponent[1:]}"
    whole += "?" * (bool(fraction) and whole in ("0", "-0"))
    return f"{whole}(?:{mark}{fraction}0*){'' if fraction else '?'}|{scientific}"


def emit_category_indices(cells: Strings, feature: CategoricalFeature, decimal_mark: str) -> str:
    """`categories.lookup_categories` for a column of strings."""
    graph, values, by_key = cells.graph, feature.values, index_by_key(feature.values, feature.aliases)
    expressions = []
    for key, index in by_key.items():
        spellings = {key, values[index].lower()} if key == get_category_key(values[index]) else {key}
        zeros = "0*" if DECIMAL_FRACTION.fullmatch(key) else ""
        options = [widen_expression(escape_text(spelling) + zeros) for spelling in sorted(spellings)]
        if NUMERAL.fullmatch(key) and not re.match(r"-?0\d", key):
            options.append(describe_numeral(key, decimal_mark))
        expressions.append(f"(?i:{'|'.join(options)})" + widen_expression(r"\.?"))

    def gather(indices: Sequence[int], positions: Tensor) -> str:
        return graph.add_node("Gather", to_int64([*indices, -1]), graph.add_cast(positions.name, np.int64))

    indices = gather(list(by_key.values()), cells.find_index(expressions))
    shadowed = [index for index, value in enumerate(values) if by_key[get_category_key(value)] != index]
    if not shadowed:
        return indices
    exact_names = [escape_text(values[index]) for index in shadowed]
    if decimal_mark == ",":
        pairs = zip(shadowed, exact_names, strict=True)
        exact_names = [
            name.replace(r"\.", "[.,]") if NUMERAL.fullmatch(values[i]) else name for i, name in pairs
        ]
    exact = gather(shadowed, cells.find_index(exact_names))
    return graph.add_node("Where", graph.add_integer_node("Less", exact, 0), indices, exact)


def emit_words(graph: OnnxGraph, cells: str) -> tuple[str, str]:
    """Split the strings `cells`, of shape (rows, 1). Returns all their words, and the row of each."""
    graph.require_opset(STRING_OPSET)
    # The prefix is punctuation, which matches no word. It prevents empty tensors.
    words = graph.add_integer_node(
        "Reshape", graph.add_node("StringConcat", np.array("- ", object), cells), [-1]
    )
    rows = None
    for delimiter in WORD_DELIMITERS:
        pieces = graph.add_node("StringSplit", words, delimiter=delimiter, output_count=2)
        is_word = graph.add_node("Not", graph.add_node("Equal", pieces, np.array("", object)))
        coordinates = graph.add_node("Transpose", graph.add_node("NonZero", is_word))
        words, sources = (
            graph.add_node("GatherND", pieces, coordinates),
            graph.add_column_slice(coordinates, 0, 1),
        )
        rows = sources if rows is None else graph.add_node("GatherND", rows, sources)
    return graph.add_integer_node("Unsqueeze", words, [1]), rows or ""


def emit_text_inputs(cells: Strings, feature: TextFeature) -> str:
    """`TextFeature.encode` for a column of strings."""
    graph, width = cells.graph, feature.width
    # The last column counts the known words, and the last row serves unknown ones.
    vectors = np.pad(
        np.column_stack([feature.vectors, np.ones(len(feature.words), np.float32)]), ((0, 1), (0, 0))
    )
    words, rows = emit_words(graph, cells.name)
    indices = Strings(graph, words, PUNCTUATION).find_index(
        [f"(?i:{escape_text(word)})" for word in feature.words]
    )
    word_vectors = graph.add_node("GatherND", vectors, graph.add_cast(indices.name, np.int64))
    zeros = graph.add_node("Expand", np.zeros(width + 1, np.float32), graph.add_node("Shape", cells.name))
    sums = graph.add_node("ScatterND", zeros, rows, word_vectors, reduction="add")
    if characters := [
        index for index, word in enumerate(feature.words) if len(word) == 1 and is_unspaced(word)
    ]:
        patterns = (f"(?s).*{feature.words[index]}.*" for index in characters)
        matches = [graph.add_node("RegexFullMatch", cells.name, pattern=pattern) for pattern in patterns]
        flags = graph.add_cast(graph.add_node("Concat", *matches, axis=1), np.float32)
        sums = graph.add_node("Add", sums, graph.add_node("MatMul", flags, vectors[characters]))
    counts = graph.add_node("Max", graph.add_column_slice(sums, width, width + 1), np.array(1, np.float32))
    pooled = graph.add_node("Div", graph.add_column_slice(sums, 0, width), graph.add_node("Sqrt", counts))
    limit = np.array(MAX_TRAINING_INPUT, np.float32)
    return graph.add_node("Clip", pooled, np.array(-limit), limit)
