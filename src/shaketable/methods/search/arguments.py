"""The arguments of `search`."""

from pathlib import Path

from shaketable.launch.arguments import Commands, add_usual


def add_commands(commands: Commands) -> None:
    purpose = "find a schedule of faults that breaks the system, and shrink it"
    search = commands.add("search", "shaketable.methods.search.command:search", purpose)
    search.add_argument("file", type=Path, metavar="FILE", help="a campaign, or in its lab the name of a ready system")
    search.add_argument("--trials", type=int, metavar="N", help="try this many schedules (default: 30)")
    search.add_argument("--duration", metavar="TIME", help="stop after this long, shrinking included")
    search.add_argument("--resume", type=Path, metavar="RUN", help="go on from where the search RUN stopped")
    where = search.add_argument_group("workers (each starts services or a lab of its own)")
    where.add_argument("--jobs", type=int, metavar="N", help="run this many trials at once on this machine")
    where.add_argument("--cluster", metavar="ADDRESS", help="run a trial on each worker of this Dask scheduler")
    add_usual(search, runs=True)
