"""Compile the kernels, several at a time. All else about the package is in pyproject.toml."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

PACKAGE = "detmap._base.kernels"
KERNEL_MARK = b"# cython:"  # a kernel's first line sets Cython's directives, and the modules beside it have none
# Cython's own code for memoryviews. Compiling it once, and not into each kernel, halves the work of a build.
RUNTIME = f"{PACKAGE}._detmap_runtime"  # Cython also lists it in sys.modules under its last name alone
C_FLAGS = ["-O3", "-g0", "-ffp-contract=off"]  # without fused multiply-add, overlaps have the same bits as NumPy's
STABLE_ABI = ("Py_LIMITED_API", "0x030B0000")  # one wheel serves Python 3.11 and every later release


class BuildKernels(build_ext):
    """Builds the extensions that it can. A kernel that is left out runs uncompiled, and says so."""

    def build_extensions(self) -> None:
        """Build the runtime, without which no compiled kernel loads, and then the kernels side by side."""
        runtime, *kernels = self.extensions
        if not self.try_to_build(runtime):
            return
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(self.try_to_build, kernels))

    def try_to_build(self, extension: Extension) -> bool:
        """Translate and compile an extension, and tell whether that worked."""
        try:
            self.build_extension(self.translate(extension))
        except (subprocess.CalledProcessError, CCompilerError, BaseError) as error:
            self.warn(f"{extension.name} was not compiled: {error}")
            return False
        return True

    def translate(self, extension: Extension) -> Extension:
        """Return the extension with its source in C. Cython holds the GIL, so it runs in a process of its own."""
        c_file = Path(self.build_temp, *extension.name.split(".")).with_suffix(".c")
        c_file.parent.mkdir(parents=True, exist_ok=True)
        if extension.name == RUNTIME:
            arguments = [f"--generate-shared={c_file}"]
        else:
            arguments = [f"--shared={RUNTIME}", f"--output-file={c_file}", *extension.sources]
        subprocess.run([sys.executable, "-m", "cython", "-3", *arguments], check=True)
        translated = copy.copy(extension)
        translated.sources = [str(c_file)]
        return translated


def optional_extension(name: str, sources: list[str]) -> Extension:
    """Describe a compiled module that an install can do without."""
    return Extension(
        name,
        sources,
        optional=True,
        extra_compile_args=C_FLAGS,
        py_limited_api=True,
        define_macros=[STABLE_ABI],
    )


def find_kernels() -> list[Extension]:
    """List the kernels, the longest first, so that no core is left with a long one at the end."""
    modules = Path(*PACKAGE.split(".")).glob("*.py")
    sources = [path for path in modules if path.read_bytes().startswith(KERNEL_MARK)]
    sources.sort(key=lambda path: path.stat().st_size, reverse=True)
    return [optional_extension(f"{PACKAGE}.{path.stem}", [path.as_posix()]) for path in sources]


setup(
    ext_modules=[optional_extension(RUNTIME, sources=[]), *find_kernels()],
    cmdclass={"build_ext": BuildKernels},
)
