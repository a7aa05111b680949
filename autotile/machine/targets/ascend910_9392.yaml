# One die of an Atlas A3. It has the 910B's instructions and core memories, and takes the 910B1's fit.
base: ascend910b1

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910_9392.ini
    values:
      cores: 24
      clock_mhz: 1850
      l2_bytes: 201326592
