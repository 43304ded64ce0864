"""Arithmetic, and the labs that have no command: each at its default and at ten times that."""

from pathlib import Path

from bench.timings.feature import Feature, Workloads, prepare_route
from site_builder import samples


def prepare_product(bits: int, directory: Path) -> Workloads:
    operands = {"a": f"2^{bits}-3", "b": f"3^{bits // 2}", "p": f"2^{bits}-189"}
    return prepare_route(directory, "arithmetic.modmul", operands, "modmul {a} {b} {p}")


def prepare_expression(digit_count: int, directory: Path) -> Workloads:
    number = str(7**999)[:digit_count]
    settings = {"expression": f"{number}*{number}-{number}/13"}
    return prepare_route(directory, "arithmetic.calc", settings, "calc {expression}")


def prepare_campaign(trial_count: int, directory: Path) -> Workloads:
    table = samples.read("letters.csv")
    return prepare_route(directory, "faults.campaign", {"trials": trial_count}, table=table)


def define_lab(name: str, title: str, route: str, setting: str, default: int) -> Feature:
    def prepare(size: int, directory: Path) -> Workloads:
        return prepare_route(directory, route, {setting: size})

    return Feature(name, title, f"{setting} {{:,}}", (default, 10 * default), prepare)


FEATURES = [
    Feature("horner-product", "Horner product", "{:,} bits", (32, 2048), prepare_product),
    define_lab("horner-tiers", "Horner tiers", "arithmetic.tiers", "problems", 10),
    Feature("digit-tables", "Digit tables", "{} digits", (3, 100), prepare_expression),
    define_lab("plane", "Train on the plane", "networks.train", "points", 200),
    define_lab("price", "Price a layer", "ring.calculate", "size", 50_000),
    define_lab("sweep", "A sweep of 100 seeds", "experiments.momentum", "epochs", 200),
    define_lab("stress", "Stress a protected model", "faults.stress", "faults", 60_000),
    Feature("campaign", "Fault campaign", "trials {}", (20, 200), prepare_campaign),
]
