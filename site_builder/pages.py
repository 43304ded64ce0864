"""The site's pages, and the functions that their Jinja2 templates call."""

import dataclasses
import importlib
import inspect
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, cast, get_origin

import jinja2
import pygments
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer
from pygments.lexers.wgsl import WgslLexer

from shaders import emit
from site_builder import experiment_pages, formulas, samples, source_listing
from site_builder.defaults import load_default_result
from site_builder.findings import load_findings
from site_builder.imports import select_prefetched_modules
from site_builder.runtime import STREAMED_FILES
from wasm_core import api
from wasm_core.experiments import ledger
from wasm_core.experiments.chapters import CHAPTERS
from wasm_core.settings import Control


class Page(NamedTuple):
    """`path` is relative to the site root, and is the default for `template`. `label` is its menu entry.

    `moved_ids` maps each lab or heading id that released links use on this page to the page that now has it.
    """

    path: str
    title: str
    summary: str
    label: str = ""
    template: str = ""
    context: Any = None
    moved_ids: dict[str, str] | None = None


class FormField(NamedTuple):
    """One setting of a route. `kind` is the name of its type."""

    name: str
    default: object
    control: Control
    kind: str


class Manifest(TypedDict):
    """Asset URLs, and the modules that a page prefetches (`early`). `bytes` is the download size."""

    pyodide: str
    kernels: str
    samples: str
    assets: str
    modules: dict[str, str]
    early: list[str]
    bytes: int


# An entry whose path has a fragment links to a section of another entry's page.
MENU = {
    "Learn the idea": [
        Page(
            "calculator/",
            "What would residues save?",
            "Size an output layer three ways, for any vocabulary.",
            "Calculator",
        ),
        Page(
            "entropy/",
            "Where does the information go?",
            "Split your own text into channels and count the bits.",
            "Entropy",
        ),
        Page(
            "train/",
            "Seven small networks, or one?",
            "Train them side by side and watch each one learn.",
            "Train",
        ),
        Page(
            "faults/",
            "Break it on purpose",
            "Kill channels, corrupt weights, and see what notices.",
            "Faults",
            moved_ids=dict.fromkeys(
                [
                    "protected",
                    "guarantee",
                    "campaign",
                    "protection-injection",
                    "protection-stress",
                    "protection-campaign",
                ],
                "protect/",
            ),
        ),
        Page(
            "export/", "Take the model away", "Download the weights, with the NumPy that runs them.", "Export"
        ),
        Page(
            "gpu/",
            "One channel, one workgroup",
            "Check and time the ring’s arithmetic on your own GPU.",
            "GPU",
        ),
    ],
    "Use it on your model": [
        Page(
            "data/",
            "Does it help on your table?",
            "Train a residue head beside fair baselines, and keep the best.",
            "Tables",
            moved_ids={"words": "words/", "next": "words/", "compress": "compress/"},
        ),
        Page(
            "words/",
            "Predict the next word",
            "Train a small head on a large vocabulary, and see what it costs.",
            "Words",
        ),
        Page(
            "compress/",
            "Shrink a vocabulary layer",
            "Compress the output layer of a model that you already have.",
            "Compress",
        ),
        Page(
            "faults/#guard", "Repair a damaged file", "Keep spare remainders beside any checkpoint.", "Guard"
        ),
        Page(
            "protect/",
            "Run a model on faulty hardware",
            "Check and correct every sum, beside triple redundancy.",
            "Protect",
        ),
    ],
    "Check the claims": [
        Page(
            "experiments/",
            "The claims, checked",
            "The published experiments, live, each beside a fair baseline.",
            "Experiments",
        ),
        Page(
            "arithmetic/",
            "Networks that cannot miscount",
            "Learned arithmetic, exact at every width.",
            "Arithmetic",
        ),
        Page(
            "text/",
            "Guess the next byte",
            "Why evidence cannot just be multiplied, and what works instead.",
            "Text",
        ),
    ],
}
PAGES = [
    Page(
        "",
        "What do remainders do for a neural network?",
        "Split a model into Chinese-remainder channels, break it, and measure what it saves.",
        template="home",
    ),
    *(page for pages in MENU.values() for page in pages if "#" not in page.path),
    *(
        Page(f"experiments/{chapter.name}/", chapter.title, chapter.summary, context=chapter)
        for chapter in CHAPTERS
    ),
]
LEXERS = {"python": PythonLexer, "wgsl": WgslLexer}


def highlight_code(code: str, language: str) -> Markup:
    spans = pygments.highlight(code, LEXERS[language](), HtmlFormatter(nowrap=True))
    return Markup('<pre class="code" tabindex="0"><code>{}</code></pre>').format(Markup(spans))


def resolve_object(name: str) -> Any:
    """Import the object that `name` identifies, in the form "package.module:attribute"."""
    module, attribute = name.split(":")
    return getattr(importlib.import_module(module), attribute)


def render_python_source(*names: str) -> Markup:
    objects = [getattr(value, "function", value) for value in map(resolve_object, names)]
    return highlight_code("\n\n".join(map(inspect.getsource, objects)), "python")


def render_wgsl_source(kernel: str) -> Markup:
    return highlight_code(emit.to_wgsl(next(iter(resolve_object(kernel).variants.values()))), "wgsl")


def get_fields(route: str) -> list[FormField]:
    return [
        FormField(
            field.name,
            field.default,
            field.metadata["control"],
            (get_origin(field.type) or field.type).__name__,  # type: ignore[union-attr]
        )
        for field in dataclasses.fields(api.settings_of(route))
    ]


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("site_builder"),
    undefined=jinja2.StrictUndefined,
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # Jinja would sort the keys
TEMPLATES.globals.update(
    menu=MENU,
    samples=samples.SAMPLES,
    read_sample=samples.read,
    load_default_result=load_default_result,
    load_findings=load_findings,
    get_fields=get_fields,
    get_presets=lambda route: api.settings_of(route).PRESETS,
    math=formulas.render_formula,
    highlight_code=highlight_code,
    render_python_source=render_python_source,
    render_wgsl_source=render_wgsl_source,
    chapters=CHAPTERS,
    load_experiment_entry=ledger.load_entry,
    load_chapter_entries=ledger.load_chapter_entries,
    source_listing=source_listing,
    load_default_ledger=experiment_pages.load_default_ledger,
)


def write_page(
    page: Page, site_directory: Path, asset_urls: dict[str, str], module_urls: dict[str, str]
) -> Path:
    routes: list[str] = []  # each `lab` call appends its route, whose modules the page prefetches

    def build_manifest() -> Manifest:
        early_modules = select_prefetched_modules(routes, module_urls)
        fetched_urls = [
            *(module_urls[name] for name in early_modules),
            *(asset_urls["pyodide"] + name for name in STREAMED_FILES),
        ]
        total_bytes = sum((site_directory / url).stat().st_size for url in fetched_urls)
        return cast(
            Manifest, {**asset_urls, "modules": module_urls, "early": early_modules, "bytes": total_bytes}
        )

    template = TEMPLATES.get_template(f"pages/{page.template or page.path.strip('/')}.html")
    root = "../" * page.path.count("/") or "./"
    path = site_directory / page.path / "index.html"
    path.parent.mkdir(parents=True, exist_ok=True)
    html = template.render(
        page=page, root=root, assets=root + asset_urls["assets"], routes=routes, build_manifest=build_manifest
    )
    path.write_text(html, encoding="utf-8")
    return path
