"""The chips that other tools serve."""

import warnings

from autotile.errors import AutotileWarning
from autotile.machine.targets.resolution import DEFAULT_TARGET
from autotile.machine.targets.target import Target

SECOND_GENERATION_TOOLS = ("catlass", "tilelang", "triton")
SECOND_GENERATION_DEFAULT = "ascend910b3"


def serves(tool: str, target: Target) -> bool:
    return target.cube_is_separate or tool.lower() not in SECOND_GENERATION_TOOLS


def default_target(tool: str | None) -> str:
    """For a workload that names none. It warns where that is not the usual one."""
    if not tool or tool.lower() not in SECOND_GENERATION_TOOLS:
        return DEFAULT_TARGET
    warnings.warn(
        f"no target is given, and {tool.lower()} does not serve {DEFAULT_TARGET}: taking "
        f"{SECOND_GENERATION_DEFAULT}; name your chip with `target:` or --target",
        AutotileWarning,
        stacklevel=1,
    )
    return SECOND_GENERATION_DEFAULT
