"""A mock of torch_npu, whose card is autotile's executor. It reads each kernel from the project's
own source, and takes the blocks, sizes and addresses from the host code."""

import ctypes
import re
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_void_p
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.utils import backend_registration

import autotile
from autotile.machine.simulator import executor
from autotile.machine.simulator.timer import time_program

ACL = ctypes.CDLL("libascendcl.so", ctypes.RTLD_GLOBAL)
ACL.mock_room.restype = c_int64
SYNC_ADDRESS = 0xFF75

launches, faults = [], []
"""The function and the blocks of each launch; and what went wrong, which no callback can raise."""


class Event:
    """While one is open, launches are only timed."""

    is_open = False

    def __init__(self, enable_timing):
        self.ms = None

    def record(self):
        Event.is_open = not Event.is_open
        self.ms = c_double.in_dll(ACL, "clock_ms").value

    def elapsed_time(self, end):
        return end.ms - self.ms


class Module(backend_registration._DummyBackendModule):
    Event = Event

    def synchronize(self):
        assert not faults, faults


def set_format(number):
    c_int64.in_dll(ACL, "mock_format").value = number


@cache
def read(file, function, words):
    """`words` are the scalar arguments."""
    source = Path(file).read_text()
    scalars = re.search(r"^ +(u?int64_t \w+(, )?)+\n\) \{", source, re.MULTILINE)
    names = re.findall(r"int64_t (\w+)", scalars[0]) if scalars else []
    values = dict(zip(names, words, strict=True))
    assert values.pop("ffts_base", SYNC_ADDRESS) == SYNC_ADDRESS
    kernel = autotile.read_cce(source, scalars=values)
    (launch,) = (one for one in kernel.program.launches if one.name == function)
    program = replace(kernel.program, launches=(launch,))
    return program, kernel.target, time_program(program, kernel.target, "cold").time_us


def run(file, function, blocks, words):
    pointers = re.search(r"__global__.*?\) \{", Path(file).read_text(), re.DOTALL)[0].count(
        "__gm__"
    )
    program, target, time_us = read(file, function, tuple(words[pointers:]))
    assert blocks == program.launches[0].blocks, f"{function} is launched on {blocks} blocks"
    arrays = []
    for buffer, address in zip(program.arguments, words[:pointers], strict=True):
        room = ACL.mock_room(c_void_p(address))
        assert buffer.size <= room, f"{buffer.name} has {room} of {buffer.size} bytes"
        memory = (ctypes.c_uint8 * buffer.size).from_address(address)
        arrays.append(np.frombuffer(memory, buffer.dtype.numpy))
    if not Event.is_open:
        executor.run_in_place(program, target, arrays)
    launches.append((function, blocks))
    return time_us


@ctypes.CFUNCTYPE(c_double, c_char_p, c_char_p, c_int64, POINTER(c_int64), c_int)
def on_launch(file, function, blocks, words, count):
    try:
        return run(file.decode(), function.decode(), blocks, words[:count])
    except Exception as error:
        faults.append(error)
        return 0


c_void_p.in_dll(ACL, "on_launch").value = ctypes.cast(on_launch, c_void_p).value
backend_registration._setup_privateuseone_for_python_backend("npu", Module())
# Only the filler of the project's test is zeroed, and there is no cache to empty.
torch.library.impl("aten::zero_", "PrivateUse1", lambda tensor: tensor)
