"""The chip: targets, the instruction set, the simulator, and CCE source."""
