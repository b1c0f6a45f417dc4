"""Installs the five top-level folders as parts of the `utterset` package."""

from pathlib import Path

from setuptools import setup

FOLDERS = ["registry", "problems", "encoders", "modalities", "gin"]
ENGINE = [
    f"utterset.{init.parent.name}"
    for init in sorted(Path("utterset").glob("*/__init__.py"))
    if init.parent.name not in FOLDERS
]

setup(
    packages=["utterset", *ENGINE, *(f"utterset.{folder}" for folder in FOLDERS)],
    package_dir={"utterset": "utterset", **{f"utterset.{folder}": folder for folder in FOLDERS}},
    package_data={
        "utterset": ["py.typed"],
        "utterset.gin": ["*.gin"],
        "utterset.demo": ["speech/*", "trees/*"],
    },
    include_package_data=False,
)
