"""The arguments of `verify`."""

from pathlib import Path

from shaketable.launch.arguments import Commands, add_usual


def add_commands(commands: Commands) -> None:
    purpose = "check a run or a Jepsen history for lost or stale data"
    command = commands.add("verify", "shaketable.methods.verify.command:verify", purpose)
    command.add_argument(
        "history", type=Path, metavar="HISTORY", help="a Jepsen history (EDN, JSON or JSON Lines), or a run folder"
    )
    command.add_argument(
        "--model", metavar="NAME", help="register, set, queue, mutex or list-append (default: what a run claimed)"
    )
    command.add_argument(
        "--level",
        metavar="NAME",
        help="for list-append: read-committed, snapshot-isolation, serializable or strict-serializable"
        " (default: what a run claimed, or else strict-serializable)",
    )
    command.add_argument("--ordered", action="store_true", help="for a queue: it promises to deliver in order")
    command.add_argument("--at-least-once", action="store_true", help="for a queue: it may deliver a message twice")
    command.add_argument("--within", metavar="TIME", help="for a set: how long a value may take to show (default: 0s)")
    command.add_argument("--owned-locks", action="store_true", help="for a mutex: only its holder can release it")
    command.add_argument("--search-time", metavar="TIME", help="the limit on a general search's time (default: 60s)")
    command.add_argument("--search-memory", metavar="SIZE", help="the limit on its memory (default: 1GiB)")
    command.add_argument(
        "--export", type=Path, metavar="FILE", help="also write the calls in Jepsen's form, as .edn, .json or .jsonl"
    )
    add_usual(command, runs=True)
