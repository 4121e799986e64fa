"""What a wheel holds. tools/check_install.py goes on to install and use it."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_it_holds_every_source_file_and_no_top_level_name_but_kafflow(folder):
    junk = shutil.ignore_patterns("__pycache__", ".*")
    for name in "kafflow", "blocks", "graphs":
        shutil.copytree(ROOT / name, name, symlinks=True, ignore=junk)
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, name)
    shutil.copytree("kafflow", "expected/kafflow")
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], check=True, capture_output=True)
    (wheel,) = Path("dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in Path("expected").rglob("*") if path.is_file())
    assert held == {str(path.relative_to("expected")) for path in files}
    assert {"kafflow/py.typed", "kafflow/blocks/kaf.py", "kafflow/graphs/demo.yaml"} <= held
