"""How a built-in kind turns its top-level key of a campaign into the options that it runs with.

Kinds import this module while the campaign's schema is still being put together, so it imports nothing at run time.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping

    from shaketable.config.calls import CallReader
    from shaketable.config.chosen_faults import FaultChooser
    from shaketable.config.faults import FaultReader
    from shaketable.config.schema import CampaignSection, LoadSection
    from shaketable.config.yaml_document import Document
    from shaketable.core.description.actions import CallSpec
    from shaketable.core.description.campaign import Campaign
    from shaketable.core.description.hosts import Machine
    from shaketable.core.description.operations import Operation


@dataclass(frozen=True)
class ReadContext:
    """What has been read of a campaign file by the time that the kinds read their keys."""

    document: Document
    top: CampaignSection
    calls: CallReader
    faults: FaultReader
    chooser: FaultChooser
    # What `system:` brings. The rest of the file adds to it.
    base: Campaign
    # Complete, except that `options` holds only what the base brings.
    campaign: Campaign


@dataclass(frozen=True)
class SuppliedOperations:
    """What a kind's section adds to a campaign before its scenarios are read."""

    # The kind finds these in `ReadContext.base.options`.
    options: Any
    # An operation that the campaign describes itself takes precedence over one of these.
    operations: Mapping[str, Operation]
    # The workload of a campaign that gives none.
    workload: dict[str, LoadSection]
    # A request to where the operations go, if they use the campaign's `auth`.
    sample_request: CallSpec | None = None


class ReadsCampaign:
    """A mixin for a built-in method, checker or target. It is not public.

    A kind without it finds its validated section in `Campaign.options` as it is.
    """

    # Whether these hooks are also called, with None for the section, when the campaign does not have the key.
    reads_when_absent: ClassVar[bool] = False
    # Whether it chooses the length and the victims of faults that have no schedule, so that those need give neither.
    varies_faults: ClassVar[bool] = False

    def before_reading(self, section: Any, top: CampaignSection) -> CampaignSection:
        """Amend the validated file before anything is read from it, such as to add a parameter to an operation."""
        return top

    def import_options(self, section: Any, calls: CallReader) -> dict[str, Any]:
        """What the section says about reading another tool's file in `system:`, such as its `scenario`."""
        return {}

    def default_duration_s(self, section: Any) -> float | None:
        """How long a workload lasts if the campaign gives no `duration`."""
        return None

    def watches_without_workload(self, section: Any) -> bool:
        """Whether a scenario has something to judge even if it has no workload."""
        return False

    def named_operations(self, section: Any) -> Mapping[tuple[str, ...], str]:
        """The operations that the section names, by their place in the file. Each must exist."""
        return {}

    def server_names(self, section: Any) -> Collection[str]:
        """The servers that the run creates, whose addresses a campaign can use as `{{server.NAME}}`."""
        return ()

    def amend_hosts(self, section: Any, hosts: dict[str, Machine], document: Document) -> dict[str, Machine]:
        """Amend the hosts before the services and the faults on them are read."""
        return hosts

    def supply(self, section: Any, top: CampaignSection, calls: CallReader) -> SuppliedOperations | None:
        """The operations that the section brings, if any."""
        return None

    def read(self, section: Any, context: ReadContext) -> Any:
        """Return what `Campaign.options` holds under the kind's name. Raise `context.document.error` for bad input."""
        return section

    def after_reading(self, section: Any, campaign: Campaign, document: Document) -> Campaign:
        """Amend the campaign once every kind has read its key."""
        return campaign
