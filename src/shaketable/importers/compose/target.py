"""The key `compose:` of a campaign. Every campaign imports this module, so it imports the rest late."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

from shaketable.config.fields import Duration, Section, Text, Texts
from shaketable.config.reading import ReadContext, ReadsCampaign
from shaketable.core.kinds.target import Target

if TYPE_CHECKING:
    from shaketable.config.schema import CampaignSection
    from shaketable.config.yaml_document import Document
    from shaketable.core.description.campaign import Campaign
    from shaketable.importers.compose.running import RunningCopy


class ComposeCopySection(Section):
    """A Compose project, of which the run brings up a copy."""

    file: Text
    overrides: Texts = Field(default_factory=list)
    """Further Compose files, which are merged in this order."""
    profiles: Texts = Field(default_factory=list)
    """The profiles to switch on."""
    within: Duration = 600.0
    """How long the project may take to be built and to become healthy."""

    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        return {"file": value}


class ComposeTarget(Target, ReadsCampaign):
    """A Compose project, of which the run brings up a private copy."""

    is_named = False

    def options_type(self) -> Any:
        return ComposeCopySection

    def before_reading(self, section: ComposeCopySection, top: CampaignSection) -> CampaignSection:
        """Every Compose service of the campaign is in the copy, so no fault can reach the user's own project."""
        from shaketable.runtimes.containers.compose import OF_THE_RUN

        services = dict(top.services)
        for name, service in services.items():
            if service.chosen_kind and service.chosen_kind.name == "compose":
                given = service.kind_options()
                keys = {"project": given.project or OF_THE_RUN, "replicas": given.replicas or 1}
                services[name] = service.model_copy(update=keys)
        return top.model_copy(update={"services": services})

    def read(self, section: ComposeCopySection, context: ReadContext) -> RunningCopy:
        from shaketable.importers.compose.reader import read_copy

        return read_copy(section, context)

    def after_reading(self, section: ComposeCopySection, campaign: Campaign, document: Document) -> Campaign:
        from shaketable.importers.compose.reader import with_copy

        return with_copy(campaign, campaign.options[self.name], document)
