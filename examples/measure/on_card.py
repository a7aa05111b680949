"""Compile a kernel with CANN's ccec, and time it on card 0.

    source /usr/local/Ascend/ascend-toolkit/set_env.sh
    autotile tune op.yaml --measure "python on_card.py"

It follows CANN's public headers, but has only ever run against a mock of them, never on a card.
Adjust it to your toolkit. The tensors are zeros, and the results are not checked.
"""

import ctypes
import json
import re
import statistics
import subprocess
import sys
import tempfile
from ctypes import byref, c_char_p, c_float, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

REPEATS = 21
LARGER_THAN_L2 = 256 << 20
SLACK = 32  # a kernel may load up to a block past a tensor's end

CORES = {  # ccec's name for them, and the runtime's magic number for their binaries
    "joint": ("dav-c100", 0x43554245),
    "vector": ("dav-c220-vec", 0x41415246),
    "cube": ("dav-c220-cube", 0x41494343),
}

LIBRARIES = {"ac": ctypes.CDLL("libascendcl.so"), "rt": ctypes.CDLL("libruntime.so")}


class Binary(ctypes.Structure):
    _fields_ = (("magic", c_uint32), ("version", c_uint32), ("data", c_char_p), ("size", c_uint64))


def call(name, *arguments):
    if status := getattr(LIBRARIES[name[:2]], name)(*arguments):
        sys.exit(f"{name} failed with {status}")


def create(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def allocate(size):
    memory = create("aclrtMalloc", c_size_t(size), 0)
    call("aclrtMemset", memory, c_size_t(size), 0, c_size_t(size))
    return memory


def compile_function(source, architecture):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cce").write_text(source)
        for command in (
            f"ccec -c -O2 kernel.cce --cce-aicore-arch={architecture} --cce-aicore-only -o part.o",
            "ld.lld -m aicorelinux -Ttext=0 -static part.o -o kernel.o",
        ):
            subprocess.run(command.split(), cwd=folder, check=True)
        return Path(folder, "kernel.o").read_bytes()


def register(launch, source):
    """The runtime knows a function by the address of its name, and keeps a pointer to its code."""
    architecture, magic = CORES[launch["cores"]]
    code, name = compile_function(source, architecture), c_char_p(launch["name"].encode())
    binary, handle = Binary(magic, 0, code, len(code)), c_void_p()
    call("rtDevBinaryRegister", byref(binary), byref(handle))
    call("rtFunctionRegister", handle, name, name, name, 0)
    return name, launch["blocks"], binary


def main():
    request = json.load(sys.stdin)
    call("aclInit", None)
    call("aclrtSetDevice", 0)
    macros, *functions = re.split(r"^(?=// blocks:)", request["source"], flags=re.MULTILINE)
    pairs = zip(request["launches"], functions, strict=True)
    kernels = [register(launch, macros + function) for launch, function in pairs]
    tensors = [allocate(argument["bytes"] + SLACK) for argument in request["arguments"]]
    pointers = (c_void_p * len(tensors))(*tensors)
    stream = create("aclrtCreateStream")
    start, end = create("aclrtCreateEvent"), create("aclrtCreateEvent")
    filler, filler_size = allocate(LARGER_THAN_L2), c_size_t(LARGER_THAN_L2)

    times_ms = []
    for _ in range(REPEATS):
        if request["workload"]["cache"] == "cold":
            call("aclrtMemsetAsync", filler, filler_size, 0, filler_size, stream)
        call("aclrtRecordEvent", start, stream)
        for name, blocks, _ in kernels:
            call("rtKernelLaunch", name, blocks, pointers, ctypes.sizeof(pointers), None, stream)
        call("aclrtRecordEvent", end, stream)
        call("aclrtSynchronizeStream", stream)
        call("aclrtEventElapsedTime", byref(elapsed := c_float()), start, end)
        times_ms.append(elapsed.value)
    call("aclrtResetDevice", 0)
    call("aclFinalize")
    print(1000 * statistics.median(times_ms))


if __name__ == "__main__":
    main()
