"""The methods paragraph of a table of runs. It says only what their signatures record."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from parlai_empathy.core.metric import columns_of
from parlai_empathy.errors import listed
from parlai_empathy.metrics.supplied import PPL_FIELD, UNKNOWN_TOKENISER, ppl_settings
from parlai_empathy.report.groups import Entry
from parlai_empathy.report.paper.cells import tests_in, untested
from parlai_empathy.report.paper.citations import applies, is_about, phrase, prose_of, wording
from parlai_empathy.report.paper.table import Citation, Heading, Prose, Row

_Signature = Mapping[str, Any]


@dataclass(frozen=True)
class Setup:
    #: By row's name.
    runs: Mapping[str, Sequence[Entry]]
    #: By column's key, the runs that have a figure there.
    holders: Mapping[str, Sequence[Entry]]
    #: As in "5,255 of 5,259 examples".
    extent: str
    #: What is resampled.
    unit: str
    #: The counts behind the intervals. Saved ones may differ from run to run.
    resamples: Sequence[int]
    baseline: str | None
    caveats: Sequence[str]

    @property
    def entries(self) -> list[Entry]:
        return [entry for of_row in self.runs.values() for entry in of_row]


def _data_rule(signature: _Signature) -> Mapping[str, Any]:
    unknown = {"name": str(signature.get("corpus") or signature.get("task"))}
    return next((rule for rule in wording()["data"] if applies(rule, signature)), unknown)


def data_name(signature: _Signature) -> str:
    """Name the data and its split, as in "the test set of EmpatheticDialogues"."""
    name = _data_rule(signature)["name"]
    values = {field: signature.get(field) for field in wording()["parts"]}
    parts = [f"{field} {value}" for field, value in values.items() if value and value != "en"]
    split = f"the {signature['split']} set of " if signature.get("split") else ""
    return ", ".join([split + name, *parts])


def of_runs(
    setup: Setup, headings: Sequence[Heading], rows: Sequence[Row]
) -> tuple[Prose, list[str]]:
    """Give the paragraph, and what its author should check."""
    signature = setup.entries[0].signature
    prose: Prose = [f"We evaluate on {setup.extent} from {data_name(signature)}"]
    warnings = list(_unlike_seeds(setup))
    if keys := _data_rule(signature).get("cite"):
        prose.append(Citation(keys))
    elif keys is None:
        warnings.append(f"There is no BibTeX entry for {data_name(signature)}; cite it yourself.")
    prose.append(". ")
    if len({frozenset(e.answers.examples) for e in setup.entries if e.answers}) > 1:
        prose += phrase("own_conversations" if signature.get("simulated") else "shared")
    prose += [*_systems(setup), *_figures(setup, headings)]
    counts = " or ".join(f"{count:,}" for count in sorted(set(setup.resamples)))
    sampling = {"unit": setup.unit, "resamples": counts}
    if any(cell and cell.interval for row in rows for cell in row.cells):
        prose += phrase("intervals", **sampling)
    if setup.baseline:
        prose += phrase("test", baseline=setup.baseline, **sampling)
        prose += [*seeds_test(rows), *correction(rows), *not_tested(headings, rows, setup.baseline)]
    versions = (entry.signature.get("versions", {}) for entry in setup.entries)
    if ours := sorted({str(v["parlai_empathy"]) for v in versions if "parlai_empathy" in v}):
        prose += phrase("version", version=listed(ours))
    if settings := dict.fromkeys(_settings(setup)):
        prose += phrase("settings", settings="; ".join(settings))
    return [*prose, " ".join(setup.caveats)], warnings


def not_tested(headings: Sequence[Heading], rows: Sequence[Row], baseline: str) -> Prose:
    columns = untested(headings, rows, baseline)
    return phrase("untested", columns=columns) if columns else []


def seeds_test(rows: Sequence[Row]) -> Prose:
    is_seeded = any(cell and cell.deviation is not None for row in rows for cell in row.cells)
    return phrase("seeds_test") if is_seeded else []


def correction(rows: Sequence[Row]) -> Prose:
    count = len(tests_in(rows))
    return phrase("holm", count=count) if count > 1 else []


def _flat(fields: _Signature, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _varying(entries: Sequence[Entry]) -> dict[str, list[str]]:
    """Give each run's value of each field in which their models differ."""
    models = [dict(_flat(entry.signature.get("model", {}))) for entry in entries]
    fields = dict.fromkeys(field for model in models for field in model)
    values = {field: [str(model.get(field)) for model in models] for field in fields}
    return {field: of_runs for field, of_runs in values.items() if len(set(of_runs)) > 1}


def _unlike_seeds(setup: Setup) -> Iterator[str]:
    for name, entries in setup.runs.items():
        varying = _varying(entries)
        if odd := [f for f in varying if f.rpartition(".")[2] not in wording()["vary_with_seed"]]:
            yield f"{name}: its runs differ in more than their seed: {', '.join(odd)}."
        elif entries[1:] and not varying:
            yield f"{name}: its runs are of one and the same model, so ± is not over its training."


def _systems(setup: Setup) -> Prose:
    prose: Prose = []
    from_files = []
    for name, entries in setup.runs.items():
        models = [entry.signature.get("model", {}) for entry in entries]
        parts = (model.get(field) for model in models for field in wording()["model_fields"])
        if described := ", ".join(dict.fromkeys(str(part) for part in parts if part)):
            prose += phrase("system", system=name, model=described)
        elif all("file" in model for model in models):
            from_files.append(name)
        if entries[1:]:
            seeds = [
                values
                for field, values in _varying(entries).items()
                if field.startswith("training.") and field.endswith(".seed")
                if len(set(values)) == len(entries) and "None" not in values
            ]
            trained = f", trained with seeds {listed(seeds[-1])}" if seeds else ""
            prose += phrase("seeds", system=name, count=len(entries), trained=trained)
    return prose + (phrase("from_files", systems=listed(from_files)) if from_files else [])


def _facts(signature: _Signature) -> dict[str, Any]:
    """Give a signature's fields, with each of the settings that it packs into one as a field."""
    packed = (setting.partition(":") for setting in str(signature.get("metrics", "")).split("|"))
    mean, tokeniser = ppl_settings(signature)
    is_named = bool(tokeniser) and not tokeniser.startswith(UNKNOWN_TOKENISER)
    supplied = {"ppl_mean": mean, "ppl_tokeniser": tokeniser, "is_ppl_tokeniser_named": is_named}
    return {name: value for name, _, value in packed} | supplied | dict(signature)


def _figures(setup: Setup, headings: Sequence[Heading]) -> Prose:
    """Say of each metric what holds for all the runs that have it."""
    prose: Prose = []
    for rule in wording()["figures"]:
        about = [heading for heading in headings if is_about(rule, heading.key)]
        facts = [_facts(e.signature) for heading in about for e in setup.holders[heading.key]]
        if facts and all(applies(rule, of_run) for of_run in facts):
            named = {"heading": listed([heading.text for heading in about])}
            said = [
                prose_of(rule["says"] + " ", defaultdict(lambda: "unrecorded", of_run | named))
                for of_run in facts
            ]
            prose += said[0] if all(sentence == said[0] for sentence in said) else []
    return prose


def _settings(setup: Setup) -> Iterator[str]:
    """Give each list of settings, as in `case:lower|tok:13a`, that a column rests on."""
    for key, holders in setup.holders.items():
        for entry in holders:
            of_metrics = [m.signature_field for m in entry.run.metrics if key in columns_of([m])]
            # The prose has all that there is to say of a supplied perplexity.
            bars = [field for field in entry.columns[key].barred_by if field != PPL_FIELD]
            for field in ("metrics", *of_metrics, *bars):
                value = entry.signature.get(field)
                if isinstance(value, str) and ":" in value:
                    owner = "" if field == "metrics" else f"for {field.removeprefix('metric_')}, "
                    yield f'{owner}"{value.replace("|", " | ")}"'
