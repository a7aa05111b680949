"""Files as the profiler writes them."""

import csv
import io

OP_SUMMARY = "Op Name,OP Type,Task Type,Task Duration(us)"
KERNEL_DETAILS = "Name,Type,Accelerator Core,Duration(us)"
TENSORS = [f"{s} {c}" for s in ("Input", "Output") for c in ("Shapes", "Data Types", "Formats")]


def table(rows, header=OP_SUMMARY, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([[*header.split(","), *TENSORS], *rows])
    return text.getvalue()
