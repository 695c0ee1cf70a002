#!/usr/bin/env python3
"""Regenerates the embedded price table from the installed genai-prices package.

The package resolves its own conditional prices and variants here, at every date and time of day at which one can
change, so the Rust code only selects a period. `src/usage/prices/table.rs` describes the output format.
"""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from importlib import metadata
from pathlib import Path
from typing import TypedDict

from genai_prices import types
from genai_prices.data import providers

OUTPUT_DIRECTORY = Path(__file__).resolve().parent.parent / "src/usage/prices"

# These sell speech, search, embeddings or classification, which coding agents do not record as model calls.
EXCLUDED_PROVIDERS = {"elevenlabs", "perplexity", "typesafe", "voyageai"}

# The request context that selects each variant of the Rust enum `PriceTier`.
TIER_CONTEXTS = {
    "Fast": {"speed": "fast", "service_tier": "fast"},
    "Ultrafast": {"service_tier": "ultrafast"},
    "Priority": {"service_tier": "priority"},
    "Flex": {"service_tier": "flex"},
    "Batch": {"processing": "batch"},
}

# The fields of the Rust struct `Rates`, in order. Each is the first of these price keys that the model has.
RATE_KEYS = [
    ["input_mtok"],
    ["output_mtok"],
    ["cache_read_mtok", "input_mtok"],
    ["cache_write_mtok", "input_mtok"],
    ["cache_write_1h_mtok", "cache_write_mtok", "input_mtok"],
]

MISTRAL_FAMILIES = "mistral codestral devstral magistral ministral mixtral pixtral voxtral open-mistral open-mixtral"

# The regular expressions that `translate_regex` cannot derive.
REGEX_PATTERNS = {
    r"^(?!.*-[tT][tT][sS](?:$|-))": ["!*-tts&!*-tts-*"],
    r"^(?![^/]+/)(?:labs-)?(?:(?:mi|code|dev|magi|mini)stral|mixtral|pixtral|voxtral|open-(?:mistral|mixtral))": [
        f"{prefix}{family}*&!*/*" for prefix in ("", "labs-") for family in MISTRAL_FAMILIES.split()
    ],
}

REGEX_ATOM = re.compile(
    r"(?P<digit>\\d)(?:\{(?P<count>\d+)\})?|\[(?P<choices>-?[a-z0-9@]+)\]|(?P<literal>[-/a-z0-9=]|\\[].[])"
)


class LongContext(TypedDict):
    threshold: int
    rates: list[float]


class Period(TypedDict, total=False):
    start_date: str
    start_time: str
    rates: list[float]
    long_context: LongContext


def escape_literal(text: str) -> str:
    if re.search(r"[\s*#&!]", text):
        raise ValueError(f"the model name {text!r} contains a pattern metacharacter")
    return text.lower()


def translate_regex(regex: str) -> list[str]:
    """Returns the patterns whose union equals `regex`, which must be anchored at its start."""
    if regex in REGEX_PATTERNS:
        return REGEX_PATTERNS[regex]
    body = regex.removeprefix("^").removesuffix("$")
    if not regex.startswith("^") or REGEX_ATOM.sub("", body):
        raise ValueError(f"cannot translate the regular expression {regex!r}; add it to REGEX_PATTERNS")
    atom_choices = [
        ["#" * int(atom["count"] or 1)] if atom["digit"] else list(atom["choices"] or atom["literal"][-1])
        for atom in REGEX_ATOM.finditer(body)
    ]
    suffix = "" if regex.endswith("$") else "*"
    return ["".join(atoms) + suffix for atoms in itertools.product(*atom_choices)]


def translate_clause(clause: types.MatchLogic) -> list[str]:
    """Returns the patterns whose union equals `clause`."""
    match clause:
        case types.ClauseEquals(text):
            return [escape_literal(text)]
        case types.ClauseStartsWith(text):
            return [f"{escape_literal(text)}*"]
        case types.ClauseEndsWith(text):
            return [f"*{escape_literal(text)}"]
        case types.ClauseContains(text):
            return [f"*{escape_literal(text)}*"]
        case types.ClauseRegex(regex):
            return translate_regex(regex)
        case types.ClauseOr(clauses):
            return list(dict.fromkeys(pattern for operand in clauses for pattern in translate_clause(operand)))
        case types.ClauseAnd(clauses):
            return ["&".join(patterns) for patterns in itertools.product(*map(translate_clause, clauses))]
    raise ValueError(f"unknown clause {clause!r}")


def convert_rate(price: Decimal | types.TieredPrices, input_tokens: int) -> float:
    """Returns the USD per million tokens of `price` in a call that has `input_tokens`."""
    rate = types.calc_unit_price(price, 1, input_tokens, 1)
    if rate * 10**6 % 1:
        raise ValueError(f"the rate {rate} is not a whole number of picodollars per token")
    return float(rate) if rate % 1 else int(rate)


def build_period(model_price: types.ModelPrice) -> Period:
    """Returns the rates of `model_price`, as a period with no start."""
    if model_price.requests_kcount is not None:
        raise ValueError(f"a fee for each request is not supported: {model_price!r}")
    prices = [
        next((price for key in keys if (price := getattr(model_price, key)) is not None), Decimal(0))
        for keys in RATE_KEYS
    ]
    period = Period(rates=[convert_rate(price, 0) for price in prices])
    thresholds = {tier.start for price in prices if isinstance(price, types.TieredPrices) for tier in price.tiers}
    if len(thresholds) > 1:
        raise ValueError(f"several long-context thresholds are not supported: {model_price!r}")
    for threshold in thresholds:
        period["long_context"] = {
            "threshold": threshold,
            "rates": [convert_rate(price, threshold + 1) for price in prices],
        }
    return period


def list_boundaries(model: types.ModelInfo) -> tuple[list[date], list[time]]:
    """Returns the UTC dates and the UTC times of day at which a price of `model` can change."""
    conditional_prices = model.prices if isinstance(model.prices, list) else []
    constraints = [price.constraint for price in conditional_prices]
    constraints += [variant.constraint for variant in model.price_variants or []]
    dates = {date.min}
    times = {time.min}
    for constraint in constraints:
        match constraint:
            case types.StartDateConstraint(start_date):
                dates.add(start_date)
            case types.TimeOfDateConstraint(start, end) if not start.utcoffset() and not end.utcoffset():
                times |= {start.replace(tzinfo=None), end.replace(tzinfo=None)}
            case None:
                pass
            case _:
                raise ValueError(f"unsupported constraint {constraint!r} in {model.id}")
    return sorted(dates), sorted(times)


def build_schedule(model: types.ModelInfo, context: types.PriceContext | None) -> list[Period]:
    """Returns the periods of `model` in `context`, ordered by start date and then by start time."""
    dates, times = list_boundaries(model)
    schedule: list[Period] = []
    previous_day: list[Period] = []
    for start_date in dates:
        day = [build_period(model.get_prices(datetime.combine(start_date, start, UTC), context)) for start in times]
        for index, (start_time, period) in enumerate(zip(times, day)):
            if day == previous_day or (index > 0 and period == day[index - 1]):
                continue
            start = Period()
            if start_date > date.min:
                start["start_date"] = start_date.isoformat()
            if start_time > time.min:
                start["start_time"] = start_time.isoformat()
            schedule.append(start | period)
        previous_day = day
    return schedule


def format_model(model: types.ModelInfo, tier_contexts: dict[str, dict[str, str]]) -> str:
    standard = build_schedule(model, None)
    schedules = {tier: build_schedule(model, context) for tier, context in tier_contexts.items()}
    schedules = {"Standard": standard} | {tier: periods for tier, periods in schedules.items() if periods != standard}
    return f"model\t{' '.join(translate_clause(model.match))}\t{json.dumps(schedules, separators=(',', ':'))}"


def format_providers() -> Iterator[str]:
    providers_by_id = {provider.id: provider for provider in providers}
    for provider in providers:
        # Transcripts name no provider, so only one that is identified by its model names can be selected.
        if provider.model_match is None or provider.id in EXCLUDED_PROVIDERS:
            continue
        yield f"provider\t{' '.join(translate_clause(provider.model_match))}\t{provider.id}"
        yield from (format_model(model, TIER_CONTEXTS) for model in provider.models)
        # The package applies no variants to the models of a fallback provider.
        for fallback_id in provider.fallback_model_providers or []:
            yield from (format_model(model, {}) for model in providers_by_id[fallback_id].models)


def write_table() -> None:
    package = metadata.distribution("genai-prices")
    license_text = package.read_text("licenses/LICENSE")
    if license_text is None:
        raise FileNotFoundError(f"genai-prices {package.version} has no licenses/LICENSE")
    notice = f"Generated by scripts/generate_prices.py from genai-prices {package.version}. Do not edit."
    comments = [f"# {line}".rstrip() for line in [notice, "", *license_text.splitlines()]]
    table = "\n".join([*comments, *format_providers(), ""]).encode()
    today = datetime.now(UTC)
    constants = [
        f"//! {notice}",
        "",
        f'pub const VERSION: &str = "{package.version}";',
        f"pub const DATE: jiff::civil::Date = jiff::civil::date({today.year}, {today.month}, {today.day});",
        f"pub const CHECKSUM: u64 = {int.from_bytes(hashlib.sha256(table).digest()[:8]):#021_x};",
        'pub static TABLE: &str = include_str!("generated.tsv");',
        "",
    ]
    (OUTPUT_DIRECTORY / "generated.tsv").write_bytes(table)
    (OUTPUT_DIRECTORY / "generated.rs").write_text("\n".join(constants))


if __name__ == "__main__":
    write_table()
