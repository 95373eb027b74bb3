"""Writes a proof as the JSON text that a history stores, and reads it back."""

import json
from typing import Any

from shaketable.openapi.steps import HasStatus, HasValue, IsListed, Proof, ProofStep, Request, Symptom

FORMAT = 1
_SYMPTOMS: dict[str, type[Symptom]] = {"status": HasStatus, "value": HasValue, "listed": IsListed}
_TUPLES = ("steps", "pointer", "items", "key")


class UnreadableProof(ValueError):
    """A stored proof is damaged, or a later release wrote it."""


def proof_to_text(proof: Proof) -> str:
    """ASCII JSON. Python's own encoder is used because it takes lone surrogates, huge integers and NaN."""
    tags = {form: tag for tag, form in _SYMPTOMS.items()}
    stored = {
        "format": FORMAT,
        "steps": [vars(step) | {"request": vars(step.request)} for step in proof.steps],
        "symptoms": [{"type": tags[type(symptom)]} | vars(symptom) for symptom in proof.symptoms],
        "clean_up": [vars(request) for request in proof.clean_up],
        "token": proof.token,
        "tries": proof.tries,
    }
    return json.dumps(stored, default=dict)


def proof_from_text(text: str) -> Proof:
    """Raises UnreadableProof."""
    try:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise ValueError(f"it has format {stored['format']}, and this release reads up to format {FORMAT}")
        return Proof(
            tuple(ProofStep(**step | {"request": Request(**step["request"])}) for step in stored["steps"]),
            tuple(map(_symptom, stored["symptoms"])),
            tuple(Request(**request) for request in stored["clean_up"]),
            stored["token"],
            stored["tries"],
        )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise UnreadableProof(f"The stored requests cannot be read: {error}.") from None


def _symptom(stored: dict[str, Any]) -> Symptom:
    form = _SYMPTOMS[stored.pop("type")]
    stored.update({key: tuple(stored[key]) for key in _TUPLES if key in stored})
    return form(**stored)
