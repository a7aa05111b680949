"""CCE C, the language in which kernels are handed to Huawei's compiler."""

from autotile.machine.cce.printer import print_program

__all__ = ["print_program"]
