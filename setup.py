"""Ships the top-level experiments/ inside the package. pyproject.toml cannot both find and map."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["densecap*"]),
        "densecap.experiments",
        "densecap.experiments.methods",
        "densecap.experiments.sweeps",
    ],
    package_dir={"densecap": "densecap", "densecap.experiments": "experiments"},
)
