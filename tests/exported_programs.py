"""Small `.pt2` files, written without PyTorch."""

import io
import json
import zipfile

ROWS = {"as_expr": {"expr_str": "Symbol('s1', positive=True, integer=True)", "hint": {"as_int": 8}}}


def tensor(name):
    return {"as_tensor": {"name": name}}


def perceptron(layers):
    """Each layer is a linear one with a log-softmax. The rows vary."""

    def node(op, result, **arguments):
        inputs = [{"name": name, "arg": argument} for name, argument in arguments.items()]
        target = f"torch.ops.aten.{op}"
        return {"target": target, "inputs": inputs, "outputs": [tensor(result)], "metadata": {}}

    nodes = []
    for n in range(layers):
        nodes.append(node("linear.default", f"a{n}", input=tensor(f"x{n}"), weight=tensor("w")))
        nodes.append(node("log_softmax.int", f"x{n + 1}", self=tensor(f"a{n}"), dim={"as_int": -1}))
    width = {"as_int": 64}
    sizes = {f"{x}{n}": [ROWS, width] for x in "ax" for n in range(layers + 1)} | {"w": [width] * 2}
    graph = {
        "inputs": [tensor("w"), tensor("x0")],
        "outputs": [tensor(f"x{layers}")],
        "nodes": nodes,
    }
    graph["tensor_values"] = {name: {"dtype": 6, "sizes": shape} for name, shape in sizes.items()}
    signature = {"input_specs": [{"parameter": {}}, {"user_input": {"arg": tensor("x0")}}]}
    ranges = {"s1": {"min_val": 2, "max_val": 512}}
    return {"graph_module": {"graph": graph, "signature": signature}, "range_constraints": ranges}


def archived(program):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("model/models/model.json", json.dumps(program))
    return data.getvalue()
