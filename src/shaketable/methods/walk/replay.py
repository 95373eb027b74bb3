"""Repeats recorded steps, and says how often they fail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shaketable.history.events import Replayed
from shaketable.methods.walk.shaken import new_trial
from shaketable.methods.walk.triage import Finding, record
from shaketable.methods.walk.walker import Walker
from shaketable.planning.errors import ModelError
from shaketable.planning.model import Model, Move
from shaketable.planning.possible import Trail
from shaketable.planning.recording import NotOffered, decode
from shaketable.runner.driver import Script
from shaketable.system.errors import input_error, nearest
from shaketable.system.model import Ref

Steps = Sequence[tuple[str, Mapping[str, Any]]]


@dataclass(frozen=True)
class Repeat:
    number: int
    moves: list[Move]
    times: int
    # The kind of failure that was recorded. None if any counts.
    kind: str | None = None


def fit(model: Model, steps: Steps, mask: Callable[[str], str]) -> list[Move]:
    """The steps as the model of today sees them. Raises InputError if it would not take them."""
    moves: list[Move] = []
    try:
        trail = Trail(model)
        for number, (name, recorded) in enumerate(steps, start=1):
            if (operation := model.system.operations.get(name)) is None:
                raise input_error(f"Step {number} calls the unknown operation '{name}'.", nearest(name, model.weights))
            try:
                moves.append(_fit_one(model, trail, Move(operation, dict(recorded)), Ref(number), mask))
            except NotOffered as why:
                raise input_error(f"Step {number}, {name}, no longer fits: {why}.", "Walk again.") from None
    except ModelError as error:
        raise error.as_bad_input(moves) from None
    return moves


def _fit_one(model: Model, trail: Trail, recorded: Move, result: Ref, mask: Callable[[str], str]) -> Move:
    """In any state that the steps before it may have led to."""
    problem, fitted = NotOffered("the model does not allow it there"), None
    for state in trail.states:
        try:
            move = recorded._replace(arguments=decode(model, *recorded[:2], state, mask))
        except NotOffered as why:
            problem = why
            continue
        if (effect := trail.effect(move, state, result)) and model.is_offered(move, state):
            fitted = fitted or (move._replace(refusal=effect.refusal), state, effect)
    if fitted is None:
        raise problem
    trail.take(fitted[0], result, *fitted[1:])
    return fitted[0]


def replay(walker: Walker, repeats: Sequence[Repeat]) -> Script[str]:
    ids = 0
    for repeat in repeats:
        found: dict[tuple[str, int], Finding] = {}
        reproduced = 0
        for _ in range(repeat.times):
            trial = new_trial(walker.walk, walker.hands, walker.recorder)
            yield from trial.open("replay")
            for planned in repeat.moves:
                move, effect = trial.predict(planned)
                if effect is None or not trial.allows(move):
                    message = f"An unclear call went another way, so step {len(trial.moves) + 1} could not be taken."
                    walker.recorder.remark("doubt", "unresolved", message)
                    break
                walker.steps += 1
                failure = yield from trial.take(move, effect)
                at, is_last = len(trial.moves), len(trial.moves) == len(repeat.moves)
                failure = failure or ((yield from trial.finish()) if is_last else None)
                if failure is None or (trial.goes_on and not is_last):
                    continue
                if failure.excuse not in (None, "aborted"):
                    walker.recorder.remark("doubt", "unresolved", f"Step {at} could not be judged. {failure.message}")
                    break
                if repeat.kind is None or (is_last and failure.kind == repeat.kind):
                    reproduced += 1
                else:
                    failure = failure._replace(message=f"The replay diverged at step {at}. {failure.message}")
                if (failure.signature, at) not in found:
                    ids += 1
                    found[failure.signature, at] = Finding(ids, failure, trial.moves, trial.outcomes, at, at, hits=0)
                finding = found[failure.signature, at]
                finding.hits = finding.reproduced = finding.hits + 1
                finding.attempts = repeat.times
                record(walker.walk, walker.recorder, finding)
                break
        walker.recorder.record(Replayed(walker.recorder.now(), repeat.number, repeat.times, reproduced))
    return "the steps were replayed"
