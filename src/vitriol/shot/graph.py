"""The graph of a shot's passes: their names, order and cache keys."""

import hashlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vitriol.core.errors import VitriolError
from vitriol.shot.cache.fingerprint import Fingerprint
from vitriol.shot.cache.provenance import engine_digest
from vitriol.shot.clips import Call
from vitriol.shot.take import Take

TIMING = "the fps or time scale"


@dataclass(frozen=True, eq=False)
class Node:
    """One pass of a shot.

    parts: the digests that make its key, each under the words that tell a user what changed.
    frozen: it is pinned to a take that the present shot would not make, so no frame can be added.
    doubts: types of values that could not be digested, so that it runs every time.
    files: those whose contents are in its key.
    """

    name: str
    call: Call
    key: str
    parts: Mapping[str, str]
    upstream: tuple["Node", ...]
    frozen: bool
    doubts: tuple[str, ...]
    files: frozenset[Path]

    @property
    def folder_name(self) -> str:
        stem = "".join(letter if letter.isalnum() else "_" for letter in self.call.function.__name__)
        return f"{stem[:60]}-{self.key}"


class Graph:
    """Keys the passes in `calls` and all that they read. `pins` gives the parts of the take that a pass keeps."""

    def __init__(
        self, calls: Iterable[Call], take: Take, backend: str, pins: Mapping[str, Mapping[str, str]] | None = None
    ) -> None:
        self._settings = {
            TIMING: repr((float(take.fps), float(take.time_scale))),
            "the seed": str(take.seed),
            **machinery(backend),
        }
        self._pins = pins or {}
        self._names: dict[Call, str] = {}
        self._nodes: dict[Call, Node] = {}
        self._open: set[Call] = set()
        for call in calls:
            self._name(call)
        for call in list(self._names):
            self.node(call)

    @property
    def nodes(self) -> dict[str, Node]:
        """Every pass by name, each after those that it reads."""
        return {node.name: node for node in self._nodes.values()}

    def node(self, call: Call) -> Node:
        if call not in self._nodes:
            if call in self._open:
                raise VitriolError(f"The pass '{self._name(call)}' reads its own clip. Give clips as arguments.")
            self._open.add(call)
            self._nodes[call] = self._keyed(call)
        return self._nodes[call]

    def needed_for(self, wanted: Sequence[Node]) -> list[Node]:
        """Return these passes and those that they need, in the order to run them."""
        needed = set(wanted)
        for node in reversed(self._nodes.values()):
            if node in needed and not node.frozen:
                needed.update(node.upstream)
        return [node for node in self._nodes.values() if node in needed]

    def _name(self, call: Call) -> str:
        if call not in self._names:
            stem = name = call.function.__name__
            count = 1
            while name in self._names.values():
                count += 1
                name = f"{stem}_{count}"
            self._names[call] = name
        return self._names[call]

    def _keyed(self, call: Call) -> Node:
        name = self._name(call)
        upstream: dict[Node, None] = {}

        def upstream_key(source: Call) -> str:
            upstream[self.node(source)] = None
            return self.node(source).key

        fingerprint = Fingerprint(upstream_key)
        parts = {"its code": fingerprint.of(call.function).hex()}
        parts |= {f"its argument '{label}'": fingerprint.of(value).hex() for label, value in call.arguments.items()}
        parts |= {"a file or setting that it reads": fingerprint.surroundings().hex(), **self._settings}
        kept = self._pins.get(name, parts)
        if kept.get(TIMING) != parts[TIMING]:
            raise VitriolError(f"'{name}' was made at another fps or time scale. Use the same, or leave out --pin.")
        files = frozenset(fingerprint.files).union(*(source.files for source in upstream))
        return Node(name, call, key_of(kept), kept, tuple(upstream), kept != parts, tuple(fingerprint.doubts), files)


def machinery(backend: str) -> dict[str, str]:
    """Return the parts of a key that say what the work was done with."""
    return {"the device": backend, "Vitriol or Python": f"{engine_digest()} {sys.implementation.cache_tag}"}


def key_of(parts: Mapping[str, str]) -> str:
    """Return the cache key that some parts make."""
    return hashlib.sha256(repr(sorted(parts.items())).encode()).hexdigest()[:24]


def changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Return what differs between the parts of two keys, in words."""
    return [label for label in {**now, **before} if before.get(label) != now.get(label)]
