"""What the manual states can be checked against the code: commands, payloads, files, keys and links."""

import importlib.util
import json
import re
import typing

import click
import jsonschema
import msgspec
import pytest
import yaml

from agent.config import CONFIG_FORMAT, Config
from agent.journal import JOURNAL_FORMAT
from agent.setup import Launch
from agent.telemetry.mapped import MappedDecoder
from agent.telemetry.source import TelemetrySource
from fcwatch.cli import COMMANDS
from fcwatch.messages import SCHEMA
from fcwatch.model import MODEL_FORMAT
from fcwatch.profile import PROFILE_FORMAT, Profile
from fcwatch.profile_file import load_profile
from fcwatch.topics import Topics
from fcwatch.yaml_file import YamlFile
from tests.docs.generate import DOCS, PAYLOADS, command, generated, schemas
from tests.docs.manual import PAGES, ROOT, blocks, code_spans, everywhere, lines, prose, words

TARGETS = re.findall(r"^([a-z]+):", (ROOT / "Makefile").read_text(encoding="utf-8"), re.MULTILINE)


def test_the_generated_files_are_current():
    files = generated()
    assert set((DOCS / "schemas").iterdir()) <= set(files)
    stale = [path.name for path, text in files.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `make docs`"


def check_command(line, *, whole):
    """A command in a sentence may be a fragment, so only its name and flags are checked."""
    match words(line):
        case ["fcwatch", name, *arguments] if not name.startswith("-"):
            assert name in COMMANDS, line
            flags = {flag for option in command(name).params for flag in option.opts}
            assert {word.split("=")[0] for word in arguments if word.startswith("--")} <= flags, line
            if whole:
                command(name).make_context(name, arguments)
        case ["make", *arguments]:
            assert {word for word in arguments if "=" not in word} <= set(TARGETS), line
        case ["python", "-m", module, *_]:
            assert importlib.util.find_spec(module), line
        case [script, *arguments] if script.endswith(".sh") and "/" in script:
            text = (ROOT / script).read_text(encoding="utf-8")
            assert all(flag in text for flag in arguments if flag.startswith("--")), line


@pytest.mark.parametrize("page", PAGES)
def test_every_command_parses(page, monkeypatch):
    # The reader's files do not exist here.
    monkeypatch.setattr(click.Path, "convert", lambda _self, value, *_: value)
    for language, text in blocks(page, "sh", "console"):
        prompted = language == "console" and text.startswith("$ ")
        for line in lines(
            "\n".join(re.findall(r"^\$ (?:.*\\\n)*.*", text, re.MULTILINE)) if prompted else text
        ):
            check_command(line, whole=True)
    for span in code_spans(page):
        if re.match(r"(sudo )?(fcwatch |make |python -m |deploy/)", span):
            check_command(span, whole=False)


def closed(schema):
    """The schema with no room for unknown keys, which in an example are misspellings."""
    return schema | {
        "$defs": {name: part | {"additionalProperties": False} for name, part in schema["$defs"].items()}
    }


def test_every_json_example_fits_a_schema_and_every_payload_has_one():
    validators = {name: jsonschema.Draft202012Validator(closed(schema)) for name, schema in schemas().items()}
    shown = set()
    for page, text in everywhere("json"):
        fitting = {name for name, validator in validators.items() if validator.is_valid(json.loads(text))}
        assert fitting, f"{page}: no schema fits {text}"
        shown |= fitting
    assert shown >= set(PAYLOADS)


def test_every_shape_of_telemetry_decodes_as_shown():
    examples = re.findall(r"^\| `([a-z-]+)` \| `([{\d][^`]+)`", PAGES["docs/telemetry.md"], re.MULTILINE)
    assert len(examples) == 6
    profile = load_profile("sofc")
    voltage = msgspec.structs.replace(profile.signals["stack_voltage"], column="U_stack")
    profile = msgspec.structs.replace(profile, signals=profile.signals | {"stack_voltage": voltage})
    now = 1772352000.0
    for shape, payload in examples:
        topic = "site/{unit}/{tag}" if shape == "value" else "site/{unit}/U_stack"
        source = msgspec.convert({"topic": topic, "plant": "sofc", "shape": shape}, TelemetrySource)
        decoder = MappedDecoder(source, profile)
        ((unit, ((row,), *_)),) = decoder.decode("site/a1/U_stack", payload.encode(), now) + decoder.flush(
            now + 5
        )
        assert (unit, round(row[0]), row[-1]) == ("a1", now, 20.4), shape


@pytest.mark.parametrize(("page", "text"), everywhere("yaml"), ids=lambda value: value.split()[0])
def test_every_yaml_example_loads(page, text, tmp_path):
    path = tmp_path / "example.yaml"
    path.write_text(text, encoding="utf-8")
    if "name" in yaml.safe_load(text):
        assert load_profile(path).signals
    elif re.search(r"_file:|\.onnx", text):  # these name the reader's own files
        assert YamlFile.read(path, CONFIG_FORMAT).convert(Config) != Config()
    else:
        assert Launch(path, state_dir=tmp_path).load().config != Config()


def keys(annotation):
    """The keys of every struct within a type."""
    if isinstance(annotation, type) and issubclass(annotation, msgspec.Struct):
        fields = msgspec.structs.fields(annotation)
        return {key for field in fields for key in (field.encode_name, *keys(field.type))}
    return {key for argument in typing.get_args(annotation) for key in keys(argument)}


@pytest.mark.parametrize(
    ("structs", "pages"),
    [([Profile], ["profile"]), ([Config], ["config", "telemetry"]), (PAYLOADS.values(), ["topics"])],
)
def test_the_reference_names_every_key(structs, pages):
    pages = [f"docs/{page}.md" for page in pages]
    code = [
        text for page in pages for text in (*code_spans(page), *(text for _, text in blocks(page, "json")))
    ]
    assert set().union(*map(keys, structs)) <= set(re.findall(r"\w+", " ".join(code)))


def test_the_reference_names_every_topic():
    topics = Topics()
    made = [
        method(topics, *["+"] * (method.__code__.co_argcount - 1))
        for name, method in vars(Topics).items()
        if callable(method) and not name.startswith("_") and name != "levels"
    ]
    shown = {"fcwatch/" + re.sub(r"<\w+>", "+", span) for span in code_spans("docs/topics.md")}
    assert made
    assert set(made) <= shown


def test_the_changelog_has_the_version_of_each_format():
    newest = dict(reversed(re.findall(r"^\| ([\w ]+) \| (\d+) \|", PAGES["CHANGELOG.md"], re.MULTILINE)))
    formats = {"Model": MODEL_FORMAT, "Profile": PROFILE_FORMAT, "Config": CONFIG_FORMAT}
    formats |= {"Journal": JOURNAL_FORMAT, "MQTT payloads": SCHEMA}
    assert newest == {name: str(version) for name, version in formats.items()}


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """(file, anchor) of each link within the project."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = target.partition("#")
        yield (((ROOT / page).parent / file).resolve() if file else ROOT / page), anchor


@pytest.mark.parametrize("page", PAGES)
def test_links_and_source_paths_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(str(file.relative_to(ROOT))), f"{file}#{anchor}"
    for span in code_spans(page):
        if re.fullmatch(
            r"(agent|benchmarks|deploy|fcwatch|simulator_bridge|tests|trainer)/[\w/.-]*(/|\.\w+)", span
        ):
            assert (ROOT / span).exists(), span


def test_the_readme_leads_to_every_page():
    assert {ROOT / page for page in PAGES} - {file for file, _ in links("README.md")} == {ROOT / "README.md"}
