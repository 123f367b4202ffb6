"""The built wheel, installed outside the checkout."""

import ast
import re
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import PathDistribution, packages_distributions
from zipfile import Path as ZipPath
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.manual import ROOT

PACKAGES = {
    "equipoint": ROOT,
    "equipoint_app": ROOT / "app",
    "equipoint_worker": ROOT / "worker",
}
# Each comes with a package that is declared.
BROUGHT_ALONG = {"anyio", "llvmlite", "pydantic-core", "starlette", "triton"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source archive, as a release is."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def source_files():
    """Each file of the packages, by its name in the wheel."""
    return {
        str(path.relative_to(parent)): path
        for package, parent in PACKAGES.items()
        for path in (parent / package).rglob("*.*")
        if "__pycache__" not in path.parts
    }


def test_it_holds_every_file_under_names_of_its_own(wheel):
    with ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert {*source_files(), "equipoint/py.typed"} <= names
    assert any(name.endswith("/LICENSE") for name in names)
    assert not [name for name in names if not name.startswith("equipoint")]


def test_it_declares_what_it_imports(wheel):
    with ZipFile(wheel) as archive:
        (metadata,) = (folder for folder in ZipPath(archive).iterdir() if folder.name.endswith(".dist-info"))
        required = PathDistribution(metadata).requires
    files = source_files().values()
    declared = {canonicalize_name(Requirement(line).name) for line in required if not re.search("extra == .test", line)}
    nodes = [node for path in files if path.suffix == ".py" for node in ast.walk(ast.parse(path.read_text()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    foreign = {module.partition(".")[0] for module in modules} - {*PACKAGES, *sys.stdlib_module_names}
    providers = packages_distributions()
    needed = {canonicalize_name(providers.get(module, [module])[0]) for module in foreign}
    assert needed - BROUGHT_ALONG <= declared


def test_it_serves_the_main_job_and_the_page(wheel, launch, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", "--python", python, "--no-deps", wheel], check=True)
    # A path file lends it our dependencies, but not the checkout: path files in the lent folder are not read.
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for package in PACKAGES:
        where = [python, "-c", f"import {package}; print({package}.__file__)"]
        assert subprocess.check_output(where, cwd=home, text=True).startswith(str(home))
    for name in ("app", "worker", *PACKAGES):  # the service runs in a user's own folder
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")

    service = launch.service(program=(home / "bin/equipoint", "serve"))
    sample = service.sample(d=5, n=200)
    assert len(service.http.get(sample["links"]["points"], params={"format": "csv"}).text.splitlines()) == 201
    integral = service.http.post("/integrate", json={"function": "x1", "sample": sample["id"]}).json()
    assert integral["estimate"] == pytest.approx(0.5, abs=1e-3)
    assets = re.findall(r'"(static/[^"]+)"', service.http.get("/").text)
    assert "static/js/main.js" in assets
    assert all(service.http.get(f"/{path}").is_success for path in [*assets, "static/forms.json", "docs"])
    assert "wrong module" not in service.log
