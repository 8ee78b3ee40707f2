"""Builds the Cython extensions. Everything else about the package is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    # Even with the GIL on, such a build lays objects out and counts references differently.
    sys.exit("resalg can't be built for a free-threaded Python: use a build that has the GIL")

# RESALG_BUILD picks one of these; the Makefile uses them all.
C_FLAGS = {
    "release": ["-O3", "-g0"],
    "none": [],  # no extension is built
    "quick": ["-O0", "-g0"],
    "sanitize": ["-O0", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    "coverage": ["-O0", "-g0", "-DCYTHON_TRACE_NOGIL=1", "-DCYTHON_USE_SYS_MONITORING=0"],
    # Older clangs count NULL + 0 as an overflow. The gcc of `make sanitize` keeps that check.
    "fuzz": [
        *("-O1", "-g1", "-fsanitize=address,undefined,fuzzer-no-link"),
        *("-fno-sanitize=pointer-overflow", "-fno-sanitize-recover=all"),
    ],
}
MODULES = (
    *("_scheduler", "_core", "_ledger", "_replay"),  # the slowest to compile first
    *("_formats.dicts", "_formats.proto", "_readers.mesos.summaries", "_slurm.scheduler"),
)
build = os.environ.get("RESALG_BUILD", "release")

# Fused multiply-adds would round placement scores differently from one processor to the next.
# CPython's own flags make signed overflow wrap, which would hide it from the sanitizer.
flags = [
    *C_FLAGS[build],
    "-ffp-contract=off",
    "-fno-trapping-math",
    "-fno-wrapv",
    "-fvisibility=hidden",
]
if build in ("sanitize", "fuzz"):  # a block that is kept for reuse would hide a use after free
    flags += ["-DCYTHON_USE_FREELISTS=0", "-DRESALG_SANITIZED"]
if sys.platform == "linux":
    # In modules this large, gcc's usual budget for inlining runs out before the hottest functions.
    flags += ["-fno-plt", "--param=inline-unit-growth=100"]
headers = [str(path) for path in Path("src/resalg/_kernels").glob("*.h")]

extensions = [
    Extension(
        f"resalg.{module}",
        [f"src/resalg/{module.replace('.', '/')}.pyx"],
        include_dirs=["src/resalg/_kernels"],
        depends=[] if "." in module else headers,
        extra_compile_args=flags,
        # atheris preloads the fuzzer's runtime, but nothing preloads that for undefined behaviour.
        extra_link_args=["-fsanitize=undefined"] if build == "sanitize" else [],
    )
    for module in MODULES
    if build != "none"
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir=None if build == "coverage" else f"build/cython-{build}",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "auto_pickle": False,
            "binding": False,
            # Bounds checks stay on: they cover only Python sequences, which a callback can shrink.
            "cdivision": True,
            "embedsignature": True,
            "embedsignature.format": "clinic",
            "linetrace": build == "coverage",
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
