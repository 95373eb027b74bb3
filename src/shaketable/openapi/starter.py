"""Writes the campaign that `init --from SPEC` starts from."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from shaketable.core.history.events import Source
from shaketable.openapi.operations import DEFAULT_RATE
from shaketable.openapi.options import KEY, MIX, ApiOptions
from shaketable.openapi.resources.describing import as_overrides
from shaketable.openapi.sources import SpecOptions, read_with_spec, with_spec_options
from shaketable.openapi.spec.detection import is_url


@dataclass(frozen=True)
class ApiStarter:
    """A campaign's text, and what the user must do before it runs."""

    text: str
    advice: str


def starter_for(spec: str, given: SpecOptions, folder: Path) -> ApiStarter:
    source = with_spec_options(Source([spec]), given)
    campaign = read_with_spec(source)
    options = ApiOptions.of(campaign)
    assert options
    location = source.files[0] if is_url(spec) else os.path.relpath(Path(spec).resolve(), folder.resolve())
    section = {"spec": location, **source.openapi}
    lines = [
        "# yaml-language-server: $schema=campaign.schema.json",
        "# `robustness` and `walk` test the service. `run` and `stress` send it the workload.",
        _as_yaml({"name": campaign.name, KEY: section}),
    ]
    advice = []
    if options.url is None:
        lines.append("  # url: http://127.0.0.1:8080")
        advice.append("Fill in its `url`.")
    if resources := as_overrides(options.graph):
        lines.append("  # These were inferred from the spec. Correct what is wrong. What you remove is inferred again.")
        lines += [f"  {line}" for line in _as_yaml({"resources": resources}).split("\n")]
    lines += [
        f"# {MIX} is a mix of all the tested operations. A workload can also name one by its id.",
        f"workload:\n  {MIX}: {{rate: {DEFAULT_RATE}}}\nduration: 10s",
    ]
    if variables := dict.fromkeys(re.findall(r"\{\{env\.(\w+)\}\}", repr(section))):
        advice.append(f"It holds no secret, so export {' and '.join(variables)}.")
    return ApiStarter("\n".join(lines) + "\n", " ".join([*advice, "Next: shaketable robustness"]))


def _as_yaml(data: Mapping[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.default_flow_style = 4096, False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(data, text)
    return text.getvalue().rstrip("\n")
