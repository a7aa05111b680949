"""CANN as far as a launcher needs it: a mock of its compiler and of its runtime."""

import os
import subprocess
import sys
from pathlib import Path

MOCK_CARD = Path(__file__).parent / "exports/pytorch/mock_card"


def install_cann(home):
    """Gives the environment that its set_env.sh would."""
    (libraries := home / "lib64").mkdir(parents=True)
    build = ["g++", "-shared", "-fPIC", "-o"]
    subprocess.run([*build, libraries / "libascendcl.so", MOCK_CARD / "ascendcl.cpp"], check=True)
    subprocess.run([*build, libraries / "libruntime.so", "-xc++", os.devnull], check=True)
    programs = MOCK_CARD / "bin", Path(sys.executable).parent, os.environ["PATH"]
    return {
        "ASCEND_HOME_PATH": str(home),
        "PATH": os.pathsep.join(map(str, programs)),
        "LD_LIBRARY_PATH": str(libraries),
    }
