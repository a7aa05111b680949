"""The names under which the vendor's tools print the chips."""

import re

_SAME_FIGURES = {
    "ascend910a": "ascend910",
    "ascend910b2c": "ascend910b2",
    "ascend910_9363": "ascend910_9362",
}
"""By their platform files, in hicann/runtime, src/platform/platform_config/cann."""

_FAMILIES = {"ascend910c": "ascend910_93", "a3": "ascend910_93", "a2": "ascend910b"}
_PRINTED = re.compile(r"(?:ascend)?[ _-]?(?:(?:910[ _-]?)?(93\d*)|910[ _-]?(.*))")


def shipped_name(printed: str) -> str:
    """CANN's `Ascend910B3` is `910B3` to npu-smi, and its `Ascend910_9392` is `9392`. Text that
    names no 910 only loses its capitals."""
    name = printed.strip().lower()
    if found := _PRINTED.fullmatch(name):
        name = f"ascend910_{found[1]}" if found[1] else f"ascend910{found[2]}"
    return (_SAME_FIGURES | _FAMILIES).get(name, name)
