"""What a ready system must define.

The system NAME is the folder `NAME/` beside this file, and is one of `targets.READY_SYSTEMS`. Its `target.py` defines
one subclass of `ReadySystem`. That module is imported only when the system is asked for. It must import without the
system's driver, so its methods import `client.py` and `cluster.py` late.

The lab runs the folder's `node.sh` as root on its hosts, as `sh node.sh VERB`, once for each service on the host:

    configure   Write the configuration into $ST_DATA, which is empty. No node is running yet, on any host.
    run         Become the node, in the foreground, with `exec`. It is also what restarts the node after a fault. The
                lab starts all nodes together, so a node that needs another must wait for it or try again.
    setup       Only with `has_setup`, and only on the first host of the first service. Create accounts and the like.
                It is repeated until it exits with 0, so it must be safe to repeat.

The script gets these variables:

    ST_SERVICE               The name of the service in `campaign()`.
    ST_DATA                  The mount point of a small ext4 disk for this service on this host. Disk faults cut it, so
                             keep all the node's data on it. It belongs to root until `configure` gives it away.
    ST_HOST, ST_ADDRESS      This host, such as n2 and 10.77.0.2.
    ST_HOSTS, ST_ADDRESSES   All hosts of the lab, in order, with spaces between them.
    ST_NAME                  Each setting. A flag is `true` or `false`, a duration is in seconds, and None is empty.

The node's output goes to /var/log/shaketable/SERVICE.log on its host, which is not on that disk. /etc, /usr, /var and
/run are the host's own. All other folders, such as /tmp and /root, are the real machine's, so write nothing there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from shaketable.config.fields import Section
from shaketable.core.description.env import Env
from shaketable.core.description.explanations import Explanation
from shaketable.core.description.system import System

SettingsT = TypeVar("SettingsT", bound=Section)


@dataclass(frozen=True)
class Cluster(Generic[SettingsT]):
    """A running cluster, as a client sees it."""

    # Each `{{env.NAME}}` in them is filled in.
    settings: SettingsT
    # The address of each host by its name, in the order of the campaign.
    addresses: Mapping[str, str]


def cluster_of(env: Env, settings_type: type[SettingsT]) -> Cluster[SettingsT]:
    """The cluster that a session is to use. `env.settings` has all of the system's settings, already validated."""
    own = {name: value for name, value in env.settings.items() if name in settings_type.model_fields}
    return Cluster(settings_type.model_construct(**own), {name: host.address for name, host in env.hosts.items()})


class ClusterUnhealthy(Exception):
    """Raised by `check_health`. The message says what is wrong, such as "n2 is not connected to its primary"."""


class ReadySystem(Generic[SettingsT]):
    """A well-known system that users test by name, in a lab or on their own hosts.

    The methods that take a `Cluster` may block, but must give each network call a timeout of a few seconds.

    An operation of `client()` sorts its errors like this:

    - `st.Refused` is a proper answer of no, such as a rolled-back transaction or a held lock. It had no effect. From
      a `cas`, an `acquire` or a `transaction`, it does not count as downtime.
    - `shaketable.core.failures.Unavailable` certainly had no effect either, but always counts as downtime. Raise it if
      no connection could be made, or if the node is read-only or has no quorum. Where the clients are spread over
      hosts, the call is first offered to the other hosts. `Unavailable(..., reconnect=True)` replaces the session.
    - `st.Unknown` is for everything else. The session is replaced.

    A session should connect at the start of a call that finds it without a connection, and not when it opens. Sessions
    are also opened while the cluster is down.
    """

    # The system's name in a sentence, such as "Redis".
    title: ClassVar[str]
    # Its settings. Give each a default and a docstring, and no alias. A `Text` may still hold `{{env.NAME}}`, except
    # in a `Cluster`. The campaign can use each as a placeholder, such as `{{port}}`, unless its value is None.
    options: type[SettingsT]
    # The module that its client imports. The extra that installs it has the system's name.
    driver: ClassVar[str]
    # The settings that `node.sh` applies. Inside a lab, a run cannot change them.
    server_settings: ClassVar[tuple[str, ...]] = ()
    # The settings that are credentials. They are masked, and never stored. The lab makes up a value for each that
    # neither `lab_settings` nor --set gives.
    secret_settings: ClassVar[tuple[str, ...]] = ("password",)
    # The settings that have another default in a lab, such as the account that `node.sh` creates.
    lab_settings: ClassVar[Mapping[str, Any]] = {}
    # The lines under `settings:` in the file that `init --system` writes. There is room for six.
    starter_settings: ClassVar[tuple[str, ...]] = ()
    # How many hosts that file lists.
    starter_hosts: ClassVar[int] = 3
    # Whether `node.sh` has the verb `setup`.
    has_setup: ClassVar[bool] = False
    # How long the cluster may take to become healthy, after a start and after a cycle's faults.
    healthy_within_s: ClassVar[float] = 90.0

    # The registry's name for it, which is also the name of its folder.
    name: str

    def lab_hosts(self, settings: SettingsT) -> int:
        """How many hosts its lab has."""
        return 3

    def lab_programs(self, settings: SettingsT) -> Mapping[str, str]:
        """The programs that `node.sh` needs, each with its Debian package. A program may be a path or a glob."""
        raise NotImplementedError

    def client_command(self, settings: SettingsT, address: str) -> str:
        """A command that reaches the lab with the system's own client. A secret in `settings` is such as `$NAME`."""
        raise NotImplementedError

    def client(self, settings: SettingsT) -> System:
        """The sessions and operations. They touch only objects whose names carry `env.tag`. See `cluster_of`."""
        raise NotImplementedError

    def campaign(self, settings: SettingsT, hosts: Sequence[str]) -> dict[str, Any]:
        """The keys of its campaign for these hosts, as plain data. See `stock.stock_faults`.

        Leave out `system`, `settings` and `hosts`. Give each service its `hosts`, its probes, and Debian's `unit`. In
        the lab, `pidfile`, `start` and `disk` take the place of `unit`, and `search` gets `reset` and `logs`.
        Scenarios and faults that a cluster cannot take are left out later, with a note. Raise `SettingError` for
        settings that do not suit the hosts.
        """
        raise NotImplementedError

    def check_health(self, cluster: Cluster[SettingsT]) -> None:
        """Look once, change nothing, and raise an exception unless every node is up and has joined the others.

        It is repeated for up to `healthy_within_s`: when the lab starts, and as the check `healthy` around each cycle.
        """
        raise NotImplementedError

    def survey(self, cluster: Cluster[SettingsT]) -> Mapping[str, Any]:
        """Check the credentials and the rights, change nothing, and return the live settings that `explanations` needs.

        Raise InputError, with the remedy, if the run cannot use the cluster.
        """
        raise NotImplementedError

    def versions(self, cluster: Cluster[SettingsT], host: str) -> Mapping[str, str]:
        """The version of each server on this host, by its name. It may raise, since a run can do without them."""
        return {}

    def explanations(self, settings: SettingsT, live: Mapping[str, Any]) -> Sequence[Explanation]:
        """The rules that say why a finding happened, given what `survey` returned. See `promises.py`.

        A finding gets the first rule that matches it, and stays unexplained if none does.
        """
        raise NotImplementedError

    def create(self, cluster: Cluster[SettingsT], tag: str) -> None:
        """Create the tables or queues that carry the tag, unless they exist. It is called again after a lab's reset."""

    def remove(self, cluster: Cluster[SettingsT], tag: str) -> None:
        """Remove everything that carries the tag, and raise an exception if anything may remain.

        It runs in a process of its own, even after the run was killed, and is repeated while the cluster recovers. An
        InputError, such as for a wrong password, ends the attempts.
        """
        raise NotImplementedError
