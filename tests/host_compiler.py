"""Holds CCE source against the vendor's prototypes, with g++."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

PROTOTYPES = Path(__file__).parent / "machine/cce" / "prototypes.h"

HAS_COMPILER = bool(shutil.which("g++"))

needs_compiler = pytest.mark.skipif(not HAS_COMPILER, reason="g++ is not installed")


def compiler_errors(source, target=None, binary=None):
    """g++ has no address spaces, so `__gm__ half*` becomes the header's `gm_pointer<half>`."""
    typed = re.sub(r"__([a-z]+)__ (\w+)\*( __restrict__)?", r"\1_pointer<\2>", source)
    # The header defines both units' macros, where each of the vendor's two passes sees one.
    typed = re.sub(r"(#ifdef __DAV_\w+\n)(.*?)(#endif)", r"\1{\2}\n\3", typed, flags=re.DOTALL)
    generation = 2 if target and target.cube_is_separate else 1
    output = ["-o", binary] if binary else ["-fsyntax-only"]
    options = ["-std=c++20", "-trigraphs", "-Werror=overflow", f"-DGENERATION={generation}"]
    command = ["g++", *options, *output, "-include", PROTOTYPES, "-x", "c++", "-"]
    done = subprocess.run(command, input=typed, text=True, capture_output=True)
    return done.stderr if done.returncode else ""
