"""The README and the pages under docs/, as prose and fenced blocks."""

import collections
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    """A fenced block that starts after `line`. `file` is the name in a "Save it as `name.py`:" just before it."""

    language: str
    text: str
    line: int
    file: str | None


class Page:
    def __init__(self, path):
        self.path, self.name, text = path, path.stem, path.read_text(encoding="utf-8")
        self.prose = _FENCE.sub("", text)
        self.blocks = []
        for found in _FENCE.finditer(text):
            before = text[: found.start()]
            saved = re.search(r"as `(\w+\.py)`:\s*\Z", before)
            self.blocks.append(Block(found[1], found[2], before.count("\n") + 1, saved and saved[1]))

    def code(self, language):
        return [block for block in self.blocks if block.language == language]

    @property
    def links(self):
        return re.findall(r"\]\(([^)\s]+)\)", self.prose) + re.findall(r'(?:src|href)="([^"]+)"', self.prose)

    @property
    def anchors(self):
        """The headings' anchors as GitHub spells them, with a number after one that comes again."""
        titles = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        counts = collections.Counter(re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles)
        return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


PAGES = {page.name: page for page in map(Page, [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])}


def save_shots(folder):
    """Write the files that the pages tell their reader to save."""
    for page in PAGES.values():
        for block in page.blocks:
            if block.file:
                (folder / block.file).write_text(block.text, encoding="utf-8")
