"""Lists what tells one run's set-up from another's, for the header of each report."""

from shaketable.reporting.summary import Summary


def setup_of(summary: Summary) -> dict[str, list[str]]:
    """The label, the settings, the hosts and the versions, each under its title, as far as the run has them."""
    facts = {
        "Label": [summary.label] if summary.label else [],
        "Settings": [f"{name}={value}" for name, value in summary.settings.items()],
        "Hosts": summary.hosts,
        "Versions": [f"{name} {version}" for name, version in summary.versions.items()],
    }
    return {title: own for title, own in facts.items() if own}
