"""The tables of every feature, gathered from each one's `tables` module."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import aura.daemon
from aura.daemon.ledger.projection import Features, Operational, Projection


@cache
def features() -> Features:
    packages = pkgutil.iter_modules(aura.daemon.__path__, "aura.daemon.")
    names = [f"{package.name}.tables" for package in packages]
    tables = [each for name in names if find_spec(name) for each in import_module(name).TABLES]
    return Features(
        tuple(each for each in tables if isinstance(each, Projection)),
        tuple(each for each in tables if isinstance(each, Operational)),
    )
