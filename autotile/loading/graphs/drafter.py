"""The inputs and results of one `compute`, with their names and ports."""

from autotile.base.dtypes import DType
from autotile.language.formulas import terms
from autotile.language.formulas.naming import identifier
from autotile.language.formulas.terms import Shape, Term
from autotile.language.formulas.writing import describe
from autotile.loading.graphs.graph import GraphValue, shortest
from autotile.loading.graphs.ports import C0, Draft, Port, element_type, plain


class Drafter:
    def __init__(self, precision: DType, is_blocked: bool = False) -> None:
        self.precision, self.is_blocked = precision, is_blocked
        self.inputs: dict[Port, Term] = {}
        self.names: set[str] = set()

    def operand(self, value: GraphValue, rank: int) -> Term:
        """A constant of one element is written into the formula."""
        shape = (1,) * (rank - len(value.shape)) * self.is_blocked + value.shape
        if value.array is not None and value.size == 1:
            number = shortest(float(value.array.item())) if value.is_float else value.array.item()
            dtype = element_type(value, self.precision)
            return terms.constant(number, dtype, self._port(value, shape).packed_shape)
        return self.input(value, shape)

    def input(self, value: GraphValue, shape: Shape) -> Term:
        if (port := self._port(value, shape)) not in self.inputs:
            self.inputs[port] = port.term(
                self._name("w" if value.is_constant else "x"), self.precision
            )
        return self.inputs[port]

    def draft(self, op: str, results: dict[GraphValue, Term]) -> Draft:
        ports = tuple(self._port(value, value.shape) for value in results)
        named = {self._name("y"): term for term in results.values()}
        document = describe({term.name: term for term in self.inputs.values()}, named)
        for port, output in zip(ports, document["outputs"].values(), strict=True):
            output["dtype"] = port.term("y", self.precision).dtype.value
        return Draft({"op": op, **document}, tuple(self.inputs), ports)

    def _port(self, value: GraphValue, shape: Shape) -> Port:
        if not self.is_blocked:
            return plain(value)
        return Port(value.root, shape, "NC1HWC0", C0 if shape[1] > 1 else 1)

    def _name(self, wish: str) -> str:
        self.names.add(name := identifier(wish if wish != "w" else "weight", self.names))
        return name
