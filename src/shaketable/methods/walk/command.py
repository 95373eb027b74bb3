"""The commands `walk` and `graph`."""

from argparse import Namespace
from pathlib import Path

from shaketable.core.errors import input_error
from shaketable.core.history.folder import write_whole
from shaketable.launch.command import run_to_status
from shaketable.launch.execution import Task
from shaketable.launch.options import count, source_of
from shaketable.launch.terminal import results_only, say
from shaketable.launch.workers import Spread
from shaketable.methods.walk import drawing, mapping
from shaketable.methods.walk.api import mapped, mask_for, walk_options, walk_task
from shaketable.methods.walk.interactive import Conversation
from shaketable.methods.walk.setup import THOROUGH
from shaketable.openapi.sources import SpecOptions, with_spec_options
from shaketable.reporting import graph as pictures

_RENDERERS = {"svg": pictures.render_svg, "dot": pictures.render_dot, "mermaid": pictures.render_mermaid}
_BY_SUFFIX = {".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".mermaid": "mermaid", ".svg": "svg"}


def walk(options: Namespace) -> int:
    def make() -> Task:
        source, _ = source_of(options.files, dict(options.settings), options.scenario, options.bind, options.timeout)
        source = with_spec_options(source, SpecOptions.of(options))
        given = walk_options(**vars(options))
        spread = Spread(options.jobs, options.cluster)
        if options.interactive and spread.is_asked:
            raise input_error("An interactive walk has one session.", "Leave out --jobs and --cluster.")
        if options.interactive:
            return walk_task(source, None, given, options.generator, lambda *arguments: Conversation(*arguments).run())
        return walk_task(source, None, given, options.generator, spread=spread)

    return run_to_status(make, options, with_progress=not options.interactive)


def graph(options: Namespace) -> None:
    out: Path | None = options.out
    form = options.format or (_BY_SUFFIX.get(out.suffix.lower()) if out else "svg")
    if form is None:
        raise input_error("Its ending names no format.", "Use .svg, .dot or .mmd, or give --format.", file=out)
    most_states = count("max-states", options.max_states, 5000) or 1
    with results_only() as show:
        source = source_of(options.files, dict(options.settings), options.scenario)[0]
        campaign, walk = mapped(source, walk_options(weights=options.weights), THOROUGH)
        state_graph = walk.state_graph
        picture = mapping.picture(state_graph, most_states, most_states, mask_for(campaign))
        drawn = drawing.draw(picture, state_graph.abstract_state_count, mapping.is_exhaustive(walk))
        say(f"The model has {mapping.size_in_words(walk)}.")
        if len(picture.states) < state_graph.abstract_state_count:
            say(f"{drawn.caption} Raise --max-states, or give the system an abstraction (@system.abstraction).")
        text = _RENDERERS[form](drawn)
        if out is None:
            show(text)
            return
        try:
            write_whole(out, text + "\n")
        except OSError as error:
            raise input_error(f"Cannot write it: {error.strerror}.", "Give --out another file.", file=out) from None
        say(f"Wrote {out}")
