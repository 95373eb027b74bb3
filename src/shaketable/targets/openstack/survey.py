"""What a cloud offers, found out before anything is touched. What is amiss here is bad input, and no finding."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from shaketable.system.errors import Refused, input_error, nearest
from shaketable.system.grounds import Obstacle
from shaketable.targets.cloud_parts import Gate
from shaketable.targets.openstack.accounts import CINDER, GLANCE, NEUTRON, NOVA, SERVICES, Account, Site
from shaketable.targets.openstack.kinds import FLAVOR, IMAGE, NETWORK, Item, Kind
from shaketable.targets.openstack.options import Options
from shaketable.targets.openstack.removal import TROUBLE
from shaketable.targets.openstack.rest import Api, Request

# The oldest that has all that is used, and the newest whose meaning is known.
_MICROVERSIONS = {NOVA: ((2, 55), (2, 100)), CINDER: ((3, 0), (3, 71))}
_BEATS = {NOVA: ("/os-services", "services"), CINDER: ("/os-services", "services"), NEUTRON: ("/agents", "agents")}
# What operations may need, beside the services.
SERVERS, TWO_FLAVORS, TWO_HOSTS, OUTSIDE = "servers", "two flavors", "two hosts", "an external network"
ADMIN, OWN_PROJECT, LEAVE = "admin", "own project", "leave"


@dataclass
class Offer:
    flavors: list[str] = field(default_factory=list)
    image: str | None = None
    network: str | None = None
    outside: str | None = None
    has_own_project: bool = False
    lacks: dict[str, str] = field(default_factory=dict)
    # For each part that is alive now: its service, and its hosts.
    parts: dict[str, tuple[str, set[str]]] = field(default_factory=dict)


@contextmanager
def as_bad_input() -> Iterator[None]:
    try:
        yield
    except Obstacle as error:
        raise input_error(f"{error}.", "Check the user, the password, the project and their domains.") from None
    except TROUBLE as error:
        raise input_error(f"The cloud is not ready: {str(error).rstrip('.')}.", "Check that it runs.") from None


def connect(name: str | None, gate: Gate) -> Api:
    api = Api(Account(Site(name)), gate)
    if not api.account.access.project_id:
        raise input_error("These credentials are for no project.", "Set OS_PROJECT_NAME, or project_name.")
    for service, (oldest, newest) in _MICROVERSIONS.items():
        if api.account.endpoint(service):
            if (offered := _newest_version(api, service)) < oldest:
                cause = f"Its {service} API ends at microversion {offered[0]}.{offered[1]}."
                raise input_error(cause, f"{oldest[0]}.{oldest[1]} or later is needed.")
            api.account.site.versions[service] = "{}.{}".format(*min(offered, newest))
    return api


def _newest_version(api: Api, service: str) -> tuple[int, ...]:
    reply = api.send(Request(service, "GET", "/", is_at_root=True))
    versions = [each.get("version") or "0.0" for each in reply.get("versions") or [reply["version"]]]
    return max(tuple(map(int, each.split("."))) for each in versions)


def find(api: Api, kind: Kind, name: str, items: list[Item] | None = None) -> Item:
    items = kind.listed(api) if items is None else items
    found = [each for each in items if name in (each["id"], each["name"])]
    if len(found) != 1:
        remedy = "Give its id." if found else nearest(name, [str(each["name"]) for each in items])
        raise input_error(f"The cloud has {len(found) or 'no'} {kind.name}{'s' * bool(found)} called '{name}'.", remedy)
    return found[0]


def external_network(api: Api) -> str | None:
    return next((each["id"] for each in NETWORK.listed(api, **{"router:external": True}) if each["subnets"]), None)


def heartbeats(api: Api, service: str) -> list[tuple[str, str, bool]]:
    """Each part that is switched on, its host, and whether the cloud takes it for alive."""
    path, key = _BEATS[service]
    return [
        (each["binary"], each["host"], bool(each.get("alive", each.get("state") == "up")))
        for each in api.get(service, path)[key]
        if each.get("status") != "disabled" and each.get("admin_state_up", True)
    ]


def survey(api: Api, options: Options) -> Offer:
    is_admin = api.account.is_admin
    offer = Offer(has_own_project=is_admin and options.own_project)
    lacks = offer.lacks
    lacks |= {each: f"the catalogue has no {each} service" for each in SERVICES if not api.account.endpoint(each)}
    if not is_admin:
        lacks[ADMIN] = "it needs the admin role"
    if not offer.has_own_project:
        lacks[OWN_PROJECT] = "it needs a project of the run's own"
    if not options.admin:
        lacks[LEAVE] = "it changes things outside the run's project. Allow that with --set admin=on"
    if GLANCE not in lacks:
        offer.image = options.image and find(api, IMAGE, options.image)["id"]
        api.get(GLANCE, IMAGE.path, limit=1)
    if NEUTRON not in lacks:
        offer.network, offer.outside = (
            options.network and find(api, NETWORK, options.network)["id"],
            external_network(api),
        )
    if NOVA not in lacks:
        offer.flavors = _flavors(api, options, offer.image)
    for service in (each for each in _BEATS if is_admin and each not in lacks):
        with suppress(Refused):  # Not every network back end has agents.
            for part, host, _ in (each for each in heartbeats(api, service) if each[2]):
                offer.parts.setdefault(part, (service, set()))[1].add(host)
    _note_lacks(offer)
    if not offer.has_own_project:
        _check_room(api, lacks)
    return offer


def _flavors(api: Api, options: Options, image: str | None) -> list[str]:
    """The smallest that the image fits, and the next, to resize to."""
    public = FLAVOR.listed(api, is_public=None)
    needs: Any = IMAGE.shown(api, image) if image else {}
    first = find(api, FLAVOR, options.flavor, public) if options.flavor else None
    least = first or {"ram": needs.get("min_ram", 0), "disk": needs.get("min_disk") or 1}
    fitting = [
        each
        for each in public
        if each["os-flavor-access:is_public"] and each["ram"] >= least["ram"] and each["disk"] >= least["disk"]
    ]
    fitting.sort(key=lambda each: (each["ram"], each["vcpus"], each["disk"]))
    first = first or next(iter(fitting), None)
    return [first["id"], *(x["id"] for x in fitting if x != first and x["disk"] == first["disk"])][:2] if first else []


def _note_lacks(offer: Offer) -> None:
    """With a project of its own, the run makes private flavors and an external network where the cloud has none."""
    lacks = offer.lacks
    if not offer.has_own_project:
        lacks |= {} if offer.flavors else {SERVERS: "the cloud has no flavor"}
        lacks |= {} if len(offer.flavors) > 1 else {TWO_FLAVORS: "no second flavor has the same disk"}
        lacks |= {} if offer.outside else {OUTSIDE: "the cloud has no external network"}
    for service in lacks.keys() & {NEUTRON, GLANCE, NOVA}:
        lacks[SERVERS] = lacks[service]
    lacks |= {OUTSIDE: lacks[NEUTRON]} if NEUTRON in lacks else {}
    if len(offer.parts.get("nova-compute", ("", ()))[1]) < 2:
        lacks[TWO_HOSTS] = lacks.get(ADMIN, "it needs two compute hosts")


def _check_room(api: Api, lacks: dict[str, str]) -> None:
    for service, what, most, used in (
        (NOVA, "instances", "maxTotalInstances", "totalInstancesUsed"),
        (NOVA, "cores", "maxTotalCores", "totalCoresUsed"),
        (CINDER, "volumes", "maxTotalVolumes", "totalVolumesUsed"),
    ):
        limits = {} if service in lacks else api.get(service, "/limits")["limits"]["absolute"]
        if 0 <= limits.get(most, -1) <= limits.get(used, 0):
            cause = f"The project's quota of {what} is exhausted: {limits[used]} of {limits[most]} are in use."
            raise input_error(cause, "Free some, raise it, or use another project.")
