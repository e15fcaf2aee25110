"""Finds the real programs that tests drive."""

import os
import shutil

import pytest


def require(program, package=None):
    """The program's path. Without it the test is skipped, or in CI fails."""
    if path := shutil.which(program):
        return path
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"{program} is not on PATH: install {package or program}")
