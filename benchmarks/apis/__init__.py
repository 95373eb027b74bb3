"""The services, the tools and the counting of bench_openapi.py. It shares its servers with the tests."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))
