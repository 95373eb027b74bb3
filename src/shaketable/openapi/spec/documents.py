"""The documents of one spec, and the references between them."""

import os.path
from collections.abc import Mapping
from pathlib import Path
from ssl import SSLContext
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from jsonpointer import EndOfList, JsonPointerException, resolve_pointer

from shaketable.core.errors import InputError, input_error
from shaketable.core.text import decode_text, read_bytes
from shaketable.openapi.spec.detection import LARGEST_BYTES, is_url
from shaketable.openapi.spec.fetching import SpecFetcher, without_secrets
from shaketable.openapi.spec.loose import NotUnderstood, mapping, text
from shaketable.openapi.spec.syntax import KEEP_A_PART, children, parse

MOST_DOCUMENTS = 2000
LONGEST_CHAIN = 50

_TOO_LARGE = f"The spec is larger than the limit of {LARGEST_BYTES // 2**20} MiB, counting all of its documents."
_SUFFIXES = (".json", ".yaml", ".yml")


class SpecDocuments:
    """Loads the spec at once, and each other document when a reference first needs it."""

    def __init__(
        self, source: str | Path, headers: Mapping[str, str], base_url: str | None, tls: SSLContext | None
    ) -> None:
        self._bytes = 0
        # The address of the document that holds a mapping, by the mapping's identity, unless that is the spec itself.
        self._homes: dict[int, str] = {}
        self._targets: dict[tuple[str, str], Any] = {}
        self._anchors: dict[int, dict[str, Any]] = {}
        self._file: Path | None = None
        if is_url(str(source)):
            self.name = without_secrets(str(source))
            self._fetcher = SpecFetcher(str(source), base_url, headers, tls)
            self.address, content = self._fetcher.fetch(str(source).partition("#")[0])
        else:
            self.name = str(source)
            self._fetcher = SpecFetcher(None, base_url, headers, tls)
            content = _read_file(Path(source))
            self._file = Path(source).resolve()
            self.address = self._file.as_uri()
        self.root = self._parse(content, self.name)
        self._loaded: dict[str, Any] = {self.address: self.root}
        self._failed: dict[str, str] = {}

    def follow(self, node: Any) -> Mapping[str, Any]:
        """The mapping at the end of a chain of references. Keys that stand beside a `$ref` win."""
        beside: dict[str, Any] = {}
        for _ in range(LONGEST_CHAIN):
            if "$ref" not in mapping(node):
                return {**mapping(node), **beside} if beside else mapping(node)
            beside = {**node, **beside}
            del beside["$ref"]
            node = self.target(node["$ref"], node)
        raise NotUnderstood(f"A reference leads to itself, or through more than {LONGEST_CHAIN} others.")

    def target(self, reference: Any, holder: Mapping[str, Any]) -> Any:
        """What a reference points at. It is relative to the document in which the mapping `holder` stands."""
        if not isinstance(reference, str):
            raise NotUnderstood("A `$ref` is not text. In YAML, put quotes around a value that starts with #.")
        key = (self._homes.get(id(holder), self.address), reference)
        if key not in self._targets:
            try:
                self._targets[key] = self._look_up(*key)
            except (NotUnderstood, InputError) as error:
                shown = without_secrets(reference)[:200]
                raise NotUnderstood(f"The reference {shown} cannot be followed. {error}") from None
        return self._targets[key]

    def _look_up(self, home: str, reference: str) -> Any:
        location, _, fragment = reference.strip().partition("#")
        try:
            document = self._document(urljoin(home, location) if location else home, home)
            if fragment and not fragment.startswith("/"):
                return self._anchored(document, fragment)
            found = resolve_pointer(document, unquote(fragment))
        except (JsonPointerException, ValueError, TypeError, RuntimeError, OSError):
            # The last two are a loop of symbolic links and a name that is too long.
            found = None
        if found is None or isinstance(found, EndOfList):
            raise NotUnderstood("Nothing is there.")
        return found

    def _anchored(self, document: Any, anchor: str) -> Any:
        if id(document) not in self._anchors:
            self._anchors[id(document)] = {text(node.get("$anchor")): node for node in _mappings(document)}
        if anchor not in self._anchors[id(document)]:
            raise NotUnderstood("No schema has that `$anchor`. A path starts with #/.")
        return self._anchors[id(document)][anchor]

    def _document(self, address: str, home: str) -> Any:
        if not is_url(address) and is_url(home):
            raise NotUnderstood("A document from a URL may refer only to other HTTP URLs.")
        if address in self._failed:
            raise NotUnderstood(self._failed[address])
        if address not in self._loaded:
            if len(self._loaded) + len(self._failed) >= MOST_DOCUMENTS:
                cause = f"It refers to more than the limit of {MOST_DOCUMENTS:,} documents."
                raise NotUnderstood(f"{cause} Bundle them into one.")
            try:
                self._loaded[address] = self._load(address)
            except InputError as error:
                self._failed[address] = str(error)
                raise
        return self._loaded[address]

    def _load(self, address: str) -> Any:
        self._count_bytes(0)
        if is_url(address):
            address, content = self._fetcher.fetch(address)
            document = self._parse(content, without_secrets(address))
        else:
            path = self._permitted_file(address)
            document = self._parse(_read_file(path), str(path))
        self._homes.update({id(each): address for each in _mappings(document)})
        return document

    def _permitted_file(self, address: str) -> Path:
        """Examples in a schema are sent to the service, so a spec must not reach the user's other files."""
        assert self._file is not None, "only a file may refer to a file"
        parts = urlsplit(address)
        if parts.scheme != "file" or parts.netloc:
            raise input_error("It names neither a local file nor an HTTP URL.")
        path = Path(unquote(parts.path)).resolve()
        folder = self._file.parent
        # Every folder would be a sibling of one at the top.
        if not path.is_relative_to(folder) and len(folder.parts) > 2:
            folder = folder.parent
        if not path.is_relative_to(folder) or any(part.startswith(".") for part in path.relative_to(folder).parts):
            raise input_error("It is hidden, or outside the spec's folders.", "Copy it beside the spec.", file=path)
        if path.suffix.lower() not in _SUFFIXES or (path.exists() and not path.is_file()):
            raise input_error("It is not a .json, .yaml or .yml file.", "Save it as one.", file=path)
        return path

    def _parse(self, content: bytes, name: str) -> Any:
        self._count_bytes(len(content))
        return parse(decode_text(content, Path(name)), name)

    def _count_bytes(self, count: int) -> None:
        self._bytes += count
        if self._bytes > LARGEST_BYTES:
            raise input_error(_TOO_LARGE, KEEP_A_PART, file=self.name)


def _read_file(path: Path) -> bytes:
    if os.path.isfile(path) and path.stat().st_size > LARGEST_BYTES:  # noqa: PTH113 - Path.is_file can raise
        raise input_error(_TOO_LARGE, KEEP_A_PART, file=path)
    return read_bytes(path, LARGEST_BYTES)


def _mappings(document: Any) -> list[dict[str, Any]]:
    found, level = [], [document]
    while level:
        found += [node for node in level if isinstance(node, dict)]
        level = [child for node in level for child in children(node)]
    return found
