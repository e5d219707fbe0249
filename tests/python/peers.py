"""Packages that only the wheel's environment has."""

import importlib
import os

import pytest


def need(name):
    """Imports it, or else skips the test, unless nothing may be skipped."""
    strict = os.environ.get("EVLOOM_TESTS_NEED_ALL")
    return importlib.import_module(name) if strict else pytest.importorskip(name)
