"""The instruction program: what the emitter makes and the simulator and printer read."""
