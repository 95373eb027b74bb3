"""The package as users get it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.bench import ROOT, need, need_program

import shaketable as st


def test_the_public_names_are_these_and_all_load():
    released = "Boolean Choice Env Fault HealError InputError Integer Number Ref Refused Resource System Text Unknown"
    released += " __version__ assume replay require robustness run stress walk"
    released += " Date IPAddress IPNetwork Interval List Map Values"
    assert sorted(st.__all__) == sorted([*released.split(), "Http", "Supplied", "search", "verify"])
    assert all(getattr(st, name) for name in st.__all__)


def test_help_loads_no_dependency():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "shaketable", "--help"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"aiohttp", "asyncio", "jinja2", "matplotlib", "msgspec", "pydantic", "rich", "ruamel"}


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_demo_runs_when_installed_outside_the_checkout(bench):
    git, uv = need_program("git"), Path(sys.executable).with_name("uv")
    need(uv.exists() and (ROOT / ".git").exists(), "uv and a git checkout")
    copy, environment = bench.folder / "copy", bench.folder / "environment"
    # What git would hand out, so that a file it ignores by mistake is missed here too.
    names = subprocess.check_output([git, "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), os.fsdecode(names).split("\0")):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init", "--quiet"], ["add", "."], [*author, "commit", "--quiet", "--message", "test"]):
        subprocess.run([git, *step], cwd=copy, check=True)
    subprocess.run([uv, "build", "--quiet", "--out-dir", "dist", copy], check=True)
    (wheel,) = (bench.folder / "dist").glob("*.whl")
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, environment], check=True)
    install = [uv, "pip", "install", "--quiet", "--python", environment, "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*install, "--no-deps", "--target", "from-git", f"git+{copy.as_uri()}"], check=True)
    subprocess.run([*install, wheel], check=True)

    (installed,) = environment.glob("lib/*/site-packages/shaketable")
    assert files_in(installed) == files_in(Path("from-git/shaketable")) == files_in(copy / "src" / "shaketable")
    # The two installations are the same, so one run of the demo stands for both.
    (from_wheel,) = installed.parent.glob("shaketable-*.dist-info")
    for name in ("entry_points.txt", "METADATA"):
        assert (from_wheel / name).read_text() == Path("from-git", from_wheel.name, name).read_text()
    shutil.rmtree(copy)
    done = subprocess.run([environment / "bin" / "shaketable", "demo", "--out", "out"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "worker crash" in (bench.folder / "out" / "report.html").read_text()
    assert 'href="stress/report.html"' in (bench.folder / "out" / "index.html").read_text()


def files_in(folder):
    return {each.relative_to(folder): each.read_bytes() for each in folder.rglob("*") if each.is_file()}
