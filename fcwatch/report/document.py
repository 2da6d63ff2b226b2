"""The page around a report, and the one place where text becomes markup."""

import html
from importlib.resources import files
from pathlib import Path

from fcwatch.files import replacing


class Html(str):
    """Markup that is already safe."""


def escape(content: object) -> str:
    return content if isinstance(content, Html) else html.escape(str(content))


def tag(name: str, *content: object, **attributes: object) -> Html:
    """An element. In an attribute's name `_` stands for `-`, and a closing one is dropped (`class_`)."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{''.join(map(escape, content))}</{name}>")


def heading(text: str, level: int = 2) -> Html:
    return tag(f"h{level}", text)


def paragraph(text: str) -> Html:
    return tag("p", text)


def side_by_side(*blocks: Html) -> Html:
    """Two columns on a wide screen, one on a narrow one."""
    return tag("div", *blocks, class_="columns")


def page(title: str, *blocks: Html) -> Html:
    style = Html(files(__package__).joinpath("report.css").read_text(encoding="utf-8"))
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
    )
    body = tag("body", heading(title, 1), *blocks)
    document = tag("html", tag("head", head, tag("title", title), tag("style", style)), body, lang="en")
    return Html(f"<!doctype html>\n{document}\n")


def write_report(path: Path, title: str, *blocks: Html) -> None:
    with replacing(path) as file:
        # A file's name, which a title may hold, need not be valid Unicode.
        file.write(page(title, *blocks).encode(errors="replace"))
