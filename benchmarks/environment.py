"""The hardware and library versions of a benchmark run, and the settings that disable AVX-512."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from minispec.parallel import get_thread_count

# Environment variables that restrict each library to AVX2. The libraries read them at import, so
# they take effect only in a new process.
AVX2_VARIABLES = {
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def get_simd_extensions():
    """Return the names of the SIMD extensions that NumPy uses beyond its baseline."""
    return np.show_config("dicts")["SIMD Extensions"].get("found", [])


def get_environment_without_avx512():
    """Return a copy of `os.environ` that disables AVX-512 in every library of a subprocess."""
    avx512_extensions = [
        name for name in get_simd_extensions() if name.startswith(("AVX512", "X86_V4"))
    ]
    disabled = " ".join([os.environ.get("NPY_DISABLE_CPU_FEATURES", ""), *avx512_extensions])
    return os.environ | AVX2_VARIABLES | {"NPY_DISABLE_CPU_FEATURES": disabled.strip()}


def get_processor_name():
    """Return the CPU's name with its family and model, since a VM may report a generic name."""
    with suppress(OSError, KeyError):
        cpuinfo = {}
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            key, _, value = line.partition(": ")
            cpuinfo[key.strip()] = value
        return f"{cpuinfo['model name']} (family {cpuinfo['cpu family']}, model {cpuinfo['model']})"
    return platform.processor() or platform.machine()


def get_machine_info():
    """Return a dict of the hardware, the BLAS kernel and the installed package versions."""
    info = {"processor": get_processor_name(), "cores": get_thread_count()}
    info["NumPy's extensions"] = " ".join(get_simd_extensions()) or "none"
    blas = np.show_config("dicts")["Build Dependencies"]["blas"]
    info["BLAS"] = f"{blas['name']} {blas.get('version', '')}"
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    info["BLAS kernel"] = " and ".join(sorted(kernels)) or "not known"
    info["OPENBLAS_CORETYPE"] = os.environ.get("OPENBLAS_CORETYPE", "not set")
    info["Python"] = platform.python_version()
    for package in ("numpy", "scipy", "scikit-learn", "torch", "jax", "astropy", "dask"):
        with suppress(metadata.PackageNotFoundError):
            info[package] = metadata.version(package)
    return info
