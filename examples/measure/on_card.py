"""Build a kernel and its launcher with CANN's bisheng, and time it on card 0.

    source /usr/local/Ascend/ascend-toolkit/set_env.sh
    autotile tune op.yaml --measure "python on_card.py" --measure-mixed

It follows CANN's public headers, but has only ever run against a mock of them, never on a card.
Adjust it to your toolkit. The tensors are zeros, and the results are not checked.
"""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path

REPEATS = 21
LARGER_THAN_L2 = 384 << 20
SLACK = 32  # a kernel may touch up to a block past a tensor's end

ACL = ctypes.CDLL("libascendcl.so")


def call(name, *arguments, library=ACL):
    if status := getattr(library, name)(*arguments):
        sys.exit(f"{name} failed with {status}")


def create(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def allocate(size):
    memory = create("aclrtMalloc", c_size_t(size), 0)
    call("aclrtMemset", memory, c_size_t(size), 0, c_size_t(size))
    return memory


def build(request):
    runtime = [f"-L{os.environ['ASCEND_HOME_PATH']}/lib64", "-lascendcl", "-lruntime"]
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "kernel.asc"), Path(folder, "kernel.so")
        text = f"#include <stdint.h>\n{request['source']}\n{request['launcher']}"
        source.write_text(text, encoding="utf-8")
        command = ["bisheng", *request["compiler_options"], source, "-o", library, *runtime]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            errors = [line for line in done.stderr.splitlines() if "error" in line]
            sys.exit(errors[0] if errors else done.stderr)  # autotile reports the last line
        return ctypes.CDLL(str(library))


def main():
    request = json.load(sys.stdin)
    call("aclInit", None)
    call("aclrtSetDevice", 0)
    kernel = build(request)
    tensors = [allocate(argument["bytes"] + SLACK) for argument in request["arguments"]]
    pointers = (c_void_p * len(tensors))(*tensors)
    stream = create("aclrtCreateStream")
    start, end = create("aclrtCreateEvent"), create("aclrtCreateEvent")
    filler, filler_size = allocate(LARGER_THAN_L2), c_size_t(LARGER_THAN_L2)

    times_ms = []
    for _ in range(REPEATS):
        # This empties L2, and lets the host get ahead of the card.
        call("aclrtMemsetAsync", filler, filler_size, 0, filler_size, stream)
        if request["workload"]["cache"] == "warm":
            call("launch", stream, pointers, None, library=kernel)
        call("aclrtRecordEvent", start, stream)
        call("launch", stream, pointers, None, library=kernel)
        call("aclrtRecordEvent", end, stream)
        call("aclrtSynchronizeStream", stream)
        call("aclrtEventElapsedTime", byref(elapsed := c_float()), start, end)
        times_ms.append(elapsed.value)
    call("aclrtResetDevice", 0)
    call("aclFinalize")
    print(1000 * statistics.median(times_ms))


if __name__ == "__main__":
    main()
