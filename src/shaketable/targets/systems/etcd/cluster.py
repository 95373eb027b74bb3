"""Looks at an etcd cluster before a run, and removes the run's keys after it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from shaketable.core.errors import InputError, Refused, Unknown, input_error
from shaketable.targets.systems.base import Cluster, ClusterUnhealthy
from shaketable.targets.systems.etcd.gateway import (
    PERMISSION_DENIED,
    Gateway,
    RequestDeclined,
    encoded,
    keys_under,
    put_request,
)
from shaketable.targets.systems.etcd.settings import EtcdSettings

_TIMEOUT_S = 4.0
# What etcd says about an account, and the remedy for each.
_ACCOUNT_REMEDIES = {
    "authentication failed": "Correct the settings `user` and `password`.",
    "user name is empty": "The cluster has authentication on. Give the settings `user` and `password`.",
    "authentication is not enabled": "Remove the settings `user` and `password`.",
}


@contextmanager
def _member(cluster: Cluster[EtcdSettings], host: str) -> Iterator[Gateway]:
    """A connection to one member. An error that is due to the account becomes an InputError."""
    settings = cluster.settings
    try:
        with closing(Gateway(settings, cluster.addresses[host], _TIMEOUT_S)) as gateway:
            yield gateway
    except RequestDeclined as error:
        remedy = next((remedy for words, remedy in _ACCOUNT_REMEDIES.items() if words in str(error)), None)
        if error.status == PERMISSION_DENIED:
            remedy = (
                f"Let a role of '{settings.user}' use the run's keys, with `etcdctl role grant-permission ROLE "
                f"--prefix readwrite {settings.prefix}`, or change the setting `prefix`."
            )
        if remedy is None:
            raise
        raise input_error(f"etcd on {host} said: {error}.", remedy) from None


def check_health(cluster: Cluster[EtcdSettings]) -> None:
    """A linearizable read succeeds only on a member that follows a leader and has caught up with it."""
    for host in cluster.addresses:
        try:
            with _member(cluster, host) as gateway:
                gateway.ask("kv/range", key=encoded(cluster.settings.prefix))
        except (Refused, Unknown) as error:
            raise ClusterUnhealthy(f"{host} cannot serve a linearizable read: {error}") from None


def survey(cluster: Cluster[EtcdSettings]) -> dict[str, Any]:
    settings = cluster.settings
    for name, path in (("ca", settings.ca), ("cert", settings.cert), ("key", settings.key)):
        # The keys may be removed later, by a process that runs in another folder.
        if path is not None and not (Path(path).is_absolute() and Path(path).is_file()):
            cause = f"The setting `{name}` is '{path}', which is not the absolute path of a file."
            raise input_error(cause, "Give that of a PEM file.")
    statuses = {host: _survey_member(cluster, host) for host in cluster.addresses}
    if len({status["header"]["cluster_id"] for status in statuses.values()}) > 1:
        raise input_error("The hosts are members of different etcd clusters.", "List the members of one in `hosts`.")
    return {"versions": sorted({status["version"] for status in statuses.values()})}


def versions(cluster: Cluster[EtcdSettings], host: str) -> dict[str, str]:
    with _member(cluster, host) as gateway:
        return {"etcd": gateway.ask("maintenance/status")["version"]}


def _survey_member(cluster: Cluster[EtcdSettings], host: str) -> dict[str, Any]:
    settings = cluster.settings
    keys = keys_under(settings.prefix)
    # etcd checks the rights for a transaction's steps even if it skips them. It does here: no version is below 0.
    never = {"key": keys["key"], "target": "VERSION", "result": "LESS", "version": 0}
    steps = [{"request_range": keys}, put_request(f"{settings.prefix}st-", "")]
    try:
        with _member(cluster, host) as gateway:
            gateway.ask("kv/txn", compare=[never], success=steps)
            return gateway.ask("maintenance/status")
    except (Refused, Unknown) as error:
        raise _unusable(f"{settings.scheme}://{cluster.addresses[host]}:{settings.port}", host, error) from None


def _unusable(url: str, host: str, error: Exception) -> InputError:
    if "CommonName" in str(error):
        remedy = "With authentication on, etcd's JSON gateway takes only a client certificate without a common name."
    else:
        remedy = (
            "Check that the member is healthy, listens on that address and has its JSON gateway on, and check the "
            "settings `port`, `ca`, `cert` and `key`."
        )
    return input_error(f"etcd on {host} cannot be used at {url}: {str(error).rstrip('.')}.", remedy)


def remove(cluster: Cluster[EtcdSettings], tag: str) -> None:
    """Any member will do. The run's leases need no removal, since nothing keeps them alive."""
    problems = []
    for host in cluster.addresses:
        try:
            with _member(cluster, host) as gateway:
                gateway.ask("kv/deleterange", **keys_under(cluster.settings.prefix_of(tag)))
        except (Refused, Unknown) as error:
            problems.append(f"{host}: {error}")
        else:
            return
    raise ClusterUnhealthy(f"No member deleted the run's keys ({'; '.join(problems)})")
