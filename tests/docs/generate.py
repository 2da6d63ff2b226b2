"""The parts of the manual that are made from the code. `make docs` writes them."""

import inspect
import json
import re
from typing import Annotated

import click
import msgspec

from fcwatch import messages
from fcwatch.broker import broker_options
from fcwatch.cli import COMMANDS, fcwatch
from fcwatch.logs.options import log_options
from fcwatch.profile import BUILT_IN
from fcwatch.profile_file import load_profile
from tests.docs.manual import ROOT

DOCS = ROOT / "docs"
PAYLOADS = {
    "alarm": messages.Alarm,
    "diagnosis": messages.Diagnosis,
    "status": messages.Status,
    "units": messages.Claim,
    "progress": messages.Progress,
    "operator": messages.OperatorRequest,
    "command": messages.Command,
    "reply": messages.Reply,
}
SHARED_OPTIONS = {"broker options": broker_options, "log options": log_options}

PREFACE = """\
<!-- Made from the commands' own help by `make docs`. -->

# Command reference

Results go to stdout; logs and progress go to stderr. A failure is one line, with exit code 2 for bad input
and 1 for anything else, such as a broker that cannot be reached. Install an extra from the source folder, as
in `pip install '.[train]'`."""


def command(name):
    return fcwatch.get_command(click.Context(fcwatch), name)


def telemetry(plant):
    """A well-formed sample, or an array of them. The agent's decoder forgives more."""
    signals = [
        (name, Annotated[float, msgspec.Meta(description=signal.unit)] | None, None)
        for name, signal in load_profile(plant).signals.items()
    ]
    marks = [("source", messages.Source, "live"), ("run", str | None, None), ("end", bool, False)]
    sample = msgspec.defstruct("Sample", [("time", float | str | None, None), *signals, *marks])
    return sample | list[sample]


def schemas():
    payloads = PAYLOADS | {f"telemetry-{plant}": telemetry(plant) for plant in BUILT_IN}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | msgspec.json.schema(payload) for name, payload in payloads.items()}


def _table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _options(command):
    context = click.Context(command)
    rows = []
    for option in command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            flag, text = record
            repeatable = option.multiple and "repeat" not in text.lower()
            rows.append(
                (f"`{flag.replace('INTEGER RANGE', 'N')}`", _meaning(text) + " Repeatable." * repeatable)
            )
    return rows


def _meaning(text):
    """Click's bracketed notes as sentences, less its ranges."""
    text = re.sub(r"(; )?[\d.]*(<=?)?x[<>]=?[\d.]+", "", " ".join(text.split())).replace("[]", "")
    return re.sub(
        r"\[(default: .*?|required)\]", lambda note: f"{note[1][0].upper()}{note[1][1:]}.", text
    ).strip()


def commands_page():
    shared = {
        title: _options(click.command()(decorate(lambda: None))) for title, decorate in SHARED_OPTIONS.items()
    }
    index = [(f"[`{name}`](#{name})", summary, extra or "") for name, (_, extra, summary) in COMMANDS.items()]
    parts = [PREFACE, _table(("Command", "Does", "Extra"), index)]
    for name in COMMANDS:
        this = command(name)
        usage = " ".join(["fcwatch", name, *this.collect_usage_pieces(click.Context(this))])
        parts += [f"## {name}", f"```text\n{usage}\n```", inspect.cleandoc(this.help)]
        own, links = _options(this), []
        for title, options in shared.items():
            if set(options) <= set(own):
                own = [option for option in own if option not in options]
                links.append(f"[{title}](#{title.replace(' ', '-')})")
        parts += [_table(("Option", "Meaning"), own)] if own else []
        parts += [f"Also the {' and '.join(links)}."] if links else []
    for title, options in shared.items():
        parts += [f"## {title.capitalize()}", _table(("Option", "Meaning"), options)]
    return "\n\n".join(parts) + "\n"


def generated():
    """The text of each file, by its path."""
    return {DOCS / "commands.md": commands_page()} | {
        DOCS / "schemas" / f"{name}.json": json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
        for name, schema in schemas().items()
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
