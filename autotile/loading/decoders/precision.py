"""The types in which a decoder is served."""

from collections.abc import Mapping

from autotile.base import fields
from autotile.base.dtypes import BF16, F16, DType
from autotile.errors import InputError
from autotile.machine.targets import Target


def read_quantization(name: object) -> str:
    return fields.choice(name, ("none", "w8a8"), "quantisation")


def served_dtype(config: Mapping[str, object], target: Target) -> tuple[DType, str | None]:
    """That of the activations, and a caveat if the file names another."""
    stored = config.get("dtype") or config.get("torch_dtype") or F16
    dtype = BF16 if stored == BF16 and BF16 in target.dtypes else F16
    caveat = f"the config's {stored} is served as {dtype}; --dtype chooses"
    return dtype, None if stored == dtype else caveat


def is_w8a8(config: Mapping[str, object]) -> bool:
    """`quantize` is MindIE's key, and `quantization_config` that of Hugging Face."""
    described = fields.entry(config, "quantization_config", fields.mapping)
    names = config.get("quantize"), described.get("quant_type"), described.get("quant_method")
    if not any(names) and not described:
        return False
    if any("w8a8" in str(name).lower() and "fp8" not in str(name).lower() for name in names):
        return True
    with fields.at("quantization_config"):
        groups = fields.entry(described, "config_groups", fields.mapping).values()
        kinds = [
            fields.entry(fields.mapping(group), operand, fields.mapping)
            for group in groups
            for operand in ("weights", "input_activations")
        ]
    if kinds and all(
        (kind.get("num_bits"), kind.get("type", "int")) == (8, "int") for kind in kinds
    ):
        return True
    raise InputError(
        f"this {next(filter(None, names), 'unnamed')} quantisation is not supported, only int8 "
        "weights and activations; --quantization w8a8 or none tunes the model as if it were that"
    )
