"""The `op` of a chain: its operators' names, with the idioms of exporters called what they are."""

import re
from collections.abc import Sequence

from autotile.loading.graphs.graph import Node

_IDIOMS = {
    "layer_norm": "ReduceMean Sub (Pow|Mul) ReduceMean Add Sqrt Div( Mul)?( Add)?",
    "rms_norm": "(Pow|Mul) ReduceMean Add (Rsqrt|Sqrt (Div|Reciprocal))( Mul){0,2}",
    "gelu": "(Mul )?((Div|Mul) Erf|(Pow|Mul Mul) Mul Add Mul Tanh) Add( Mul){1,2}",
    "silu": "(Sigmoid Mul|Swish)",
}
_WORDS = {"Normalization": "Norm", "RMS": "Rms", "PRelu": "Prelu", "NaN": "Nan", "Sum": "Add"}


def label(nodes: Sequence[Node]) -> str:
    text = " ".join(node.op for node in nodes)
    for name, idiom in _IDIOMS.items():
        text = re.sub(rf"\b{idiom}\b", name, text)
    text = re.sub(r"Normalization|RMS|PRelu|NaN|\bSum\b", lambda word: _WORDS[word[0]], text)
    words = (re.sub(r"(?<=.)(?=[A-Z])", "_", word).lower() for word in text.split())
    return "_".join(dict.fromkeys(words))
