"""The manual's pages, taken apart."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page, *languages):
    """(language, text) of the fenced blocks, in order."""
    return [block for block in _FENCE.findall(PAGES[page]) if block[0] in languages]


def everywhere(language):
    """(page, text) of every block in one language."""
    return [(page, text) for page in PAGES for _, text in blocks(page, language)]


def prose(page):
    return _FENCE.sub("", PAGES[page])


def code_spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def lines(block):
    """The commands of a shell block, without prompts and comments."""
    joined = block.replace("\\\n", "").splitlines()
    return [command for line in joined if (command := re.sub(r"^\$ |(^|\s+)# .*", "", line))]


def words(line):
    """A command's words, less any sudo or variables before it."""
    return shlex.split(re.sub(r"^(sudo (-u \S+ )?|[A-Z_]+=\S+ )+", "", line))
