"""Installs the five top-level folders as parts of the `utterset` package."""

from pathlib import Path

from setuptools import setup

FOLDERS = ["registry", "problems", "encoders", "modalities", "gin"]


def packages(folder: str, name: str) -> list[str]:
    """The folder as the package `name`, and every package within it."""
    found = [init.parent.relative_to(folder).parts for init in Path(folder).rglob("__init__.py")]
    return [name, *(".".join((name, *parts)) for parts in found if parts)]


PLACES = {"utterset": "utterset", **{f"utterset.{folder}": folder for folder in FOLDERS}}

setup(
    packages=sorted({each for name, folder in PLACES.items() for each in packages(folder, name)}),
    package_dir=PLACES,
    package_data={
        "utterset": ["py.typed"],
        "utterset.gin": ["*.gin"],
        "utterset.demo": ["speech/*", "trees/*"],
    },
    include_package_data=False,
)
