"""The arguments of `stress`."""

from shaketable.launch.arguments import SPEC_HELP, SYSTEM_HELP, Commands, add_spec_options, add_usual


def add_commands(commands: Commands) -> None:
    purpose = "drive a resource to a level, hold it there, and find leaks"
    stress = commands.add("stress", "shaketable.methods.stress.command:stress", purpose, takes_words=True)
    stress.usage = (
        "%(prog)s FILE [options]\n       %(prog)s --input n=2..20000 --target peak-rss=600MiB -- COMMAND {{n}}"
    )
    stress.add_argument("file", nargs="?", metavar="FILE", help=f"{SPEC_HELP}; or {SYSTEM_HELP}")
    what = stress.add_argument_group("what to drive")
    for flag, metavar, purpose in (
        (
            "--input",
            "NAME=RANGE",
            "LOW..HIGH, text:LOW..HIGH (or bytes, list, file), or a,b,c; env.NAME is a variable; "
            "with FILE, as in OPERATION.rate=1/s..500/s",
        ),
        (
            "--target",
            "METER=LEVEL",
            "peak-rss, pss, cpu, cpu-time, time, open-files, threads, disk-io, output; "
            "with FILE, also its own, or one with a subject, as in rss:SERVICE or p95:OPERATION",
        ),
        ("--limit", "METER=LEVEL", "stop the load at this reading"),
        ("--start", "[NAME=]VALUE", "the first input (default: the low end)"),
    ):
        what.add_argument(flag, type=_named, action="append", default=[], metavar=metavar, help=purpose)
    what.add_argument("--screen", action="store_true", help="find which inputs move the targets, which need no level")
    what.add_argument("--scenario", metavar="NAME", help="the scenario whose workload to send (default: the first)")
    how = stress.add_argument_group("how to drive")
    how.add_argument(
        "--ceiling", action="store_true", help="approach from below, for a setpoint that is also the limit"
    )
    how.add_argument("--gains", metavar="P,I,D", help="the gains of a PID controller (default: it tunes itself)")
    how.add_argument("--tolerance", metavar="SHARE", help="how near counts as settled (default: 2%% for memory)")
    how.add_argument("--cases", type=int, metavar="N", help="the most test cases for each level (default: 60)")
    how.add_argument("--duration", metavar="TIME", help="the longest to drive, such as 10m")
    how.add_argument("--every", metavar="TIME", help="the time between readings under a workload")
    how.add_argument(
        "--timeout", metavar="TIME", help="the timeout of each call (default: its operation's; 10m for COMMAND)"
    )
    how.add_argument("--rate", metavar="RATE", help="the total rate of a spec's operations (default: 20/s)")
    add_spec_options(stress)
    add_usual(stress, runs=True)


def _named(text: str) -> tuple[str, str]:
    """Split NAME=VALUE. Without the sign, the value is empty."""
    name, _, value = text.partition("=")
    return name, value
