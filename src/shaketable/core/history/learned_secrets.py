"""Keeps the secrets that appear during a run, such as tokens and cookies, so that every Redactor can mask them.

A long run can learn thousands. Each is therefore filed under the end of its longest run of letters and digits, which no
escaping changes, and a text is searched only for those whose key it has.
"""

import re
import threading
from typing import Any

from shaketable.core.description.captures import SECRET_NAME

_WORDS = re.compile("[A-Za-z0-9]+").findall
_KEY_LENGTH = 4
_MOST = 100_000
_SHORTEST_GUESSED = 8


class LearnedSecrets:
    """The latest secrets that this process has learned. Any thread may use it."""

    def __init__(self) -> None:
        self.by_key: dict[str, tuple[str, ...]] = {}
        self._keys: dict[str, str] = {}
        self._lock = threading.Lock()

    def add(self, secret: str) -> None:
        if secret in self._keys or len(secret) < _KEY_LENGTH:
            return
        key = max(_WORDS(secret), key=len, default="")[-_KEY_LENGTH:]
        if len(key) < _KEY_LENGTH:
            key = ""  # Every text is searched for it.
        with self._lock:
            self._keys[secret] = key
            self.by_key[key] = (*self.by_key.get(key, ()), secret)
            if len(self._keys) > _MOST:
                self._forget(next(iter(self._keys)))

    def perhaps_in(self, text: str) -> list[str]:
        keys = {"", *(word[-_KEY_LENGTH:] for word in _WORDS(text))}
        return [secret for key in keys for secret in self.by_key.get(key, ())]

    def _forget(self, secret: str) -> None:
        key = self._keys.pop(secret)
        self.by_key[key] = tuple(each for each in self.by_key[key] if each != secret)
        if not self.by_key[key]:
            del self.by_key[key]


learned = LearnedSecrets()
learn_secret = learned.add


def learn_secret_fields(tree: Any, shortest: int = _SHORTEST_GUESSED) -> None:
    """Learn each text in a JSON tree whose key, such as `refresh_token`, says that it is a secret."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict):
            waiting += node.values()
            for key, item in node.items():
                if isinstance(item, str) and len(item) >= shortest and SECRET_NAME.search(str(key)):
                    learn_secret(item)
