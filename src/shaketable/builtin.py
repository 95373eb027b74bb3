"""Registers the built-in kinds, in the way that a plug-in registers its own."""

from shaketable import checkers, faults, importers, meters, openapi, protocols, runtimes, targets
from shaketable.core.registry import Registry
from shaketable.methods import availability, campaign, robustness, search, stress, verify, walk


def register(registry: Registry) -> None:
    methods = (campaign, search, availability, walk, robustness, stress, verify)  # In the order of `--help`.
    for package in (protocols, runtimes, faults, meters, checkers, openapi, *methods, importers, targets):
        package.register(registry)
