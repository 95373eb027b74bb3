"""What `check` says about a spec."""

from shaketable.core.description.campaign import Campaign
from shaketable.core.printable import one_line
from shaketable.core.units import plural
from shaketable.launch.method import Review
from shaketable.openapi.options import KEY, ApiOptions
from shaketable.openapi.resources.describing import as_json, outline


def review(campaign: Campaign) -> Review:
    options = ApiOptions.of(campaign)
    assert options
    api, graph = options.api, options.graph
    total = len(api.operations) + len(api.unreadable)
    lines = [one_line(f"The spec '{api.title}' has {plural(total, 'operation')}. A run tests {len(graph.tested):,}.")]
    if options.url:
        unfilled = {each.name: f"{{{{{each.name}}}}}" for each in options.url.placeholders}
        lines.append(one_line(f"Requests go to {options.base_url(unfilled)}"))
    steps = [step for user in options.users.values() if not user.is_campaigns for step in user.login.steps]
    lines += [one_line(f"It logs in with {step.call_spec.action}") for step in steps]
    lines += outline(graph)
    if api.unreadable:
        lines.append(f"Not understood, and so left out ({len(api.unreadable)}):")
        lines += [f"  {one_line(f'{name}: {why}')}" for name, why in api.unreadable.items()]
    warnings = []
    if options.url is None:
        warnings.append("A run needs the address of the service. Give --url, or `url` under `openapi:`.")
    if not graph.tested:
        warnings.append("No operation is left to test.")
    json = {KEY: {"title": api.title, **as_json(graph), "unreadable": dict(api.unreadable)}}
    return Review(has_work=True, lines=lines, json=json, warnings=warnings)
