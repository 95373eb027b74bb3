"""The keys of a campaign that say what happens round its cycles."""

from typing import Self

from pydantic import model_validator

from shaketable.readers.fields import CommandLine, Duration, Name, Section, Text, Texts


class StepSection(Section):
    run: CommandLine | None = None
    script: Text | None = None
    """A shell script, which is copied to each host."""
    ansible: Text | None = None
    """A playbook. Its inventory is made from the hosts."""
    puppet: Text | None = None
    """A manifest, which is copied to each host and applied."""
    chef: Text | None = None
    """A recipe, which is copied to each host and applied."""
    arguments: Texts = []
    """More for the script or the tool."""
    host: Name | None = None
    hosts: Texts = []
    timeout: Duration = 1800.0

    @model_validator(mode="after")
    def _one_tool(self) -> Self:
        self.one_of("run", "script", "ansible", "puppet", "chef")
        self.only_with(self.run is None, "a script or a tool", "arguments")
        self.only_with(self.host is None, "a step without 'host'", "hosts")
        return self
