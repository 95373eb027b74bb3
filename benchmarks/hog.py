"""Uses a known amount of memory, and logs its input and its own peak: hog.py SHAPE N [LOG]."""

import math
import os
import sys

MIB = 2**20
SHAPES = {
    "linear": lambda n: n * 1024,
    "square": lambda n: 24 * n * n,
    "cubic": lambda n: n**3,
    "saturating": lambda n: 450 * MIB * (1 - math.exp(-n / 3000)),
    "falling": lambda n: 2000 * MIB / n,
    # Of its 15 inputs, one matters alone, and two only together. One of those is a variable.
    "screened": lambda *n: (30 * (n[3] > 1) + 20 * (n[11] > 1 and os.environ["MODE"] == "large")) * MIB,
}

if __name__ == "__main__":
    shape, numbers = sys.argv[1], [int(each) for each in sys.argv[2:] if each.isdecimal()]
    held = b"x" * int(SHAPES[shape](*numbers))
    if not sys.argv[-1].isdecimal():
        with open("/proc/self/status") as status, open(sys.argv[-1], "a") as log:  # noqa: PTH123 - it starts quicker
            print(numbers[0], next(int(line.split()[1]) * 1024 for line in status if "VmHWM" in line), file=log)
