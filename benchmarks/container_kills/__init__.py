"""The parts of bench_container_kills.py."""
