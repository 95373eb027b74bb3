"""Puts resources and replies into words."""

from shaketable.openapi.live.sender import Sent

_LONGEST_REPLY = 200


def with_article(name: str) -> str:
    is_vowel_sound = name.startswith(("a", "e", "i", "o", "un", "up")) and not name.startswith("uni")
    return f"an {name}" if is_vowel_sound else f"a {name}"


def outcome(sent: Sent) -> str:
    """What came of a request, in a few words."""
    text = " ".join(sent.reply.text.split())[:_LONGEST_REPLY]
    if sent.reply.status is None:
        return f"no reply: {text}"
    return f"HTTP {sent.reply.status}: {text}" if text else f"HTTP {sent.reply.status}"
