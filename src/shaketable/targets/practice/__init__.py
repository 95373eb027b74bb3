"""Private. The practice cloud: a small IaaS of real processes, with planted defects."""

from pathlib import Path

CLOUD = Path(__file__).with_name("cloud.yaml")
STRESS = Path(__file__).with_name("stress.yaml")
DEMO = Path(__file__).with_name("demo.yaml")
