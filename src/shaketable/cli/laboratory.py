"""`lab`."""

import os
import signal
import subprocess
from argparse import Namespace

from shaketable.cli.terminal import say
from shaketable.system.errors import input_error
from shaketable.targets.lab import lab as building


def lab(options: Namespace) -> int:
    words = options.words or [os.environ.get("SHELL", "sh")]
    with building.lab(options.hosts) as made:
        if not options.words:
            say(f"The hosts end with this shell. Try: ssh -F {made.ssh_config} n1")
        try:
            command = subprocess.Popen(words)
        except OSError as error:
            raise input_error(f"Cannot run {words[0]}: {error.strerror}.", "Check its name.") from None
        # The lab must outlast a command that is healing.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: command.send_signal(number))
        status = command.wait()
    return status if status >= 0 else 128 - status
