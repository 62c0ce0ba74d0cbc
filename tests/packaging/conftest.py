import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def build(checkout, tmp_path_factory):
    """Runs the build command for these full zips, and gives its folder."""

    def run(*targets):
        out = tmp_path_factory.mktemp("dist")
        subprocess.run([sys.executable, checkout / "scripts/build.py", "--out", out, "--full", *targets], check=True)
        return out

    return run


@pytest.fixture(scope="session")
def repository(build):
    return build() / "repository"
