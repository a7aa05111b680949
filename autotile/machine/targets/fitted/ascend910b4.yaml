base: ascend910b4
constants:
- basis: fitted
  source: the fit of docs/accuracy.md, on 788 rows
  values:
    dram_gb_per_s: 767.6
    dram_write_gb_per_s: 513.8
    l2_gb_per_s: 3401.0
