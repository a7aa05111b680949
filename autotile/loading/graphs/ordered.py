"""Kernels in which places matter: running sums, rankings and scatters."""

from autotile.base.dtypes import DType
from autotile.errors import InputError
from autotile.language.formulas import terms
from autotile.language.formulas.syntax import binary, named, select
from autotile.language.formulas.terms import Term
from autotile.language.formulas.writing import spec
from autotile.language.tensors.index import Axis, Index
from autotile.loading.graphs.drafter import Drafter
from autotile.loading.graphs.graph import Node
from autotile.loading.graphs.library import library_draft
from autotile.loading.graphs.ports import Draft, plain


def running_sum(node: Node, precision: DType) -> Draft:
    (axis,) = (n % len(node.x.shape) for n in node.argument("axis", 1))
    test = ("<", ">")[bool(node.attrs.get("reverse"))] + "=" * (not node.attrs.get("exclusive"))
    if test == "<=":
        return library_draft(
            "cumsum", {"x": plain(node.x)}, plain(node.y), precision, {"axis": axis}
        )
    drafter, place = Drafter(precision), terms.indices(node.x.shape)
    x, earlier = drafter.input(node.x, node.x.shape), Axis("#earlier", node.x.shape[axis])
    args = x[[*place[:axis], Index.of(earlier), *place[axis + 1 :]]], Index.of(earlier), place[axis]
    total = Term(
        "total",
        x.shape,
        x.dtype,
        lambda x, k, j: select(binary(test, k, j), x, 0),
        args,
        "sum",
        (earlier,),
    )
    return drafter.draft("cumsum", {node.y: total})


def ranking(node: Node, precision: DType) -> Draft:
    draft = library_draft(
        "top_k", {"x": plain(node.x)}, plain(node.y), precision, {"k": node.y.shape[-1]}
    )
    return Draft(draft.document, draft.inputs, tuple(map(plain, node.outputs)))


def scatter(node: Node, precision: DType) -> Draft:
    """ONNX's indices may count from the end."""
    if (reduction := node.attrs.get("reduction", "none")) != "none":
        raise InputError(f"a scatter that combines by {reduction!r} is not supported")
    data, places, updates = node.operands
    own = [named(f"i{n}") for n in range(len(updates.shape))]
    if node.op == "ScatterND":
        lead, depth = len(places.shape) - 1, places.shape[-1]
        found = [named("places", [*own[:lead], n]) for n in range(depth)]
        where = [*map(binary, "%" * depth, found, data.shape), *own[lead:]]
    else:
        axis = node.axis(0)
        found = [named("places", own if node.op == "ScatterElements" else [own[axis]])]
        where = [*own[:axis], binary("%", found[0], data.shape[axis]), *own[axis + 1 :]]
    ports = dict(zip(("data", "places", "updates"), map(plain, node.operands), strict=True))
    document = {
        "op": "scatter",
        "inputs": {name: spec(port.term(name, precision)) for name, port in ports.items()},
        "compute": f"{named('y', where)} = {named('updates', own)}",
        "outputs": {"y": {"overwrites": "data"}},
    }
    caveat = "a scatter updates its tensor in place, without a copy"
    return Draft(document, tuple(ports.values()), (plain(node.y),), caveat)
