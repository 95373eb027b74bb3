"""How often to try for something that shows only sometimes."""

import math

_MOST_TRIES = 100


def tries_for(shown: int, attempts: int, doubt: float) -> int:
    """How many tries bring the chance of missing it below `doubt`, going by how often it has shown."""
    if shown >= attempts:
        return 1
    chance = max(shown - 0.5, 0.5) / attempts
    return min(_MOST_TRIES, math.ceil(math.log(doubt) / math.log(1 - chance)))
