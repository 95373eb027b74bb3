"""Tests an HTTP service from its OpenAPI file. The methods call into it, and its folders rest on each other in turn:

spec reads the file, values makes requests from its schemas, resources infers what the calls make and delete, live
makes and removes those objects on the service, testing holds the cases, races and walks, and findings reports them.
The modules beside those folders read the key `openapi`, and connect it to the commands, the leases and a workload.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shaketable.core.registry import Registry


def register(registry: "Registry") -> None:
    registry.add("checker", "openapi", "shaketable.openapi.kinds:ApiChecker")
    registry.add("protocol", "openapi", "shaketable.openapi.protocol:ApiProtocol")
