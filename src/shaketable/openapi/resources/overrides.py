"""The keys with which a user corrects what was inferred about a resource. The text under each is what editors show."""

from pydantic import Field

from shaketable.config.fields import Flag, Section, Text, Texts
from shaketable.core.errors import InputError

# In place of a name, this says that there is no such call, parent or reference.
NONE = "none"


class ResourceSection(Section):
    """Corrections to one resource of a spec. A name that was not inferred adds a resource."""

    create: Texts | None = None
    """The ids of the operations that make one, the plainest first."""
    read: Text | None = None
    """The id of the operation that reads one, or none."""
    list_: Text | None = Field(default=None, alias="list")
    """The id of the operation that lists them, or none."""
    update: Texts | None = None
    """The ids of the operations that change one, or none."""
    delete: Text | None = None
    """The id of the operation that deletes one, or none."""
    parent: Text | None = None
    """The resource whose object is in the path of the first create, or none."""
    id: dict[str, Texts] = Field(default={})
    """Where each key comes from: reply.FIELD, request.FIELD, path.NAME or location."""
    references: dict[str, Text] = Field(default={})
    """For a field of its creates and updates, what it names: RESOURCE, RESOURCE.FIELD or none."""
    ignore_fields: Texts = Field(default=[])
    """The fields that may change by themselves."""
    soft_delete: Flag = False
    """A deleted one may still be read, unchanged."""
    skip: Flag = False
    """Never make one."""


class OverrideError(InputError):
    """A correction names something that the spec does not have. `keys` leads to it from `resources`."""

    def __init__(self, keys: tuple[str, ...], cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.keys = keys
        self.cause = cause
        self.remedy = remedy
