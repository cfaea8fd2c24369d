from pathlib import Path

from setuptools import find_packages, setup

EXTRAS = {
    "gcp": ["apache-beam[gcp]"],
    "s3": ["boto3>=1.36"],
    "dask": ["apache-beam[dask]"],
    "datasets": ["datasets>=4"],
    "torch": ["torch>=2.4"],
}
# The tests run on the CPU, and are pinned to one release of torch because each is a large download.
CHECKS = ["accelerate", "build", "hypothesis", "mistral-common", "moto[server]", "mypy", "pytest", "ruff", "scipy"]
CHECKS += ["torch==2.13.0"]

setup(
    name="tercet",
    description="Exact token-id Arrow datasets for learned translation metrics, on Apache Beam",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=find_packages(include=["pipeline*", "transforms*"]),
    package_data={"pipeline": ["py.typed", "report/*.html"], "transforms": ["py.typed"]},
    install_requires=[
        "apache-beam>=2.79",
        "filelock>=3.13",
        "huggingface-hub>=1",
        "jinja2>=3.1",
        "llvmlite>=0.45",
        "numba>=0.62",
        "numpy>=2",
        "protobuf>=5",
        "pyarrow>=21",
        "sentencepiece>=0.2.3",
        "tokenizers>=0.22",
        "tqdm>=4.66",
        "transformers>=5",
        "xxhash>=3.4",
    ],
    extras_require={**EXTRAS, "test": CHECKS + [package for extra in EXTRAS.values() for package in extra]},
    entry_points={"console_scripts": ["tercet = pipeline.cli:run"]},
)
