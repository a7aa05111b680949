"""HIVM, the last stage of the vendor's compiler that runs without CANN, as a launch."""

from autotile.triton.hivm.reader import read_launch, written

__all__ = ["read_launch", "written"]
