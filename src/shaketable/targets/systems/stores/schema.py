"""The keys of an entry under `stores`."""

from shaketable.config.fields import Flag, Section


class StoreSection(Section):
    """A `ping` of a database in the run's copy of a Compose project. Each of its calls writes a value."""

    may_lose_writes: Flag = False
    """With true, as for a cache, a lost write is reported but does not fail the run."""
