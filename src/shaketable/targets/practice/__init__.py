"""The target `practice`: a small cloud of real processes, with planted defects for users to find."""

from pathlib import Path

CLOUD = Path(__file__).with_name("cloud.yaml")
STRESS = Path(__file__).with_name("stress.yaml")
ROBUSTNESS = Path(__file__).with_name("robustness.yaml")
DEMO = Path(__file__).with_name("demo.yaml")
