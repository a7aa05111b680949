# Ascend 910, first generation: cube and vector share each core.
# docs/targets.md explains the format and every constant.

constants:
  - basis: documented
    source: hicann/runtime, src/platform/platform_config/cann/Ascend910A.ini
    values:
      cores: 32
      vector_cores_per_core: 1
      cube_is_separate: 0
      clock_mhz: 1000
      ub_bytes: 262144
      l1_bytes: 1048576
      l0a_bytes: 65536
      l0b_bytes: 65536
      l0c_bytes: 262144
      l2_bytes: 33554432
      load: {dram_rate: 32, l2_rate: 110}
      store: {dram_rate: 32, l2_rate: 64}
      l1: {to_l0a_rate: 512, to_l0b_rate: 256, to_ub_rate: 128}
      l0c: {to_ub_rate: 256}
      mad: {slope: 1}

  - basis: documented
    source: mindspore-ai/akg, src/pass/inject_sync.cc and src/emit_insn/cce_params.h
    values:
      event_ids: 4
      unary_repeat_stride_bits: 8
      scalar_block_stride_bits: 16

  - basis: guessed
    source: AKG leaves out the vector barrier wherever a mask write stands in its place
    values:
      mask_write_is_barrier: 1

  - basis: guessed
    source: the commonly quoted memory bandwidth; for L2, every core at its own rate
    values:
      dram_gb_per_s: 1200
      dram_write_gb_per_s: 900
      l2_gb_per_s: 3520

  - basis: guessed
    source: no instruction timing is published for this chip; these are those of ascend910b1
    values:
      launch_us: 0.55
      launch_per_core_us: 0.08
      block_start_cycles: 400
      contention_exponent: 10
      issue_cycles: 1
      flag_cycles: 15
      scalar_access_cycles: 10
      scalar_float_cycles: 4
      scalar_global_cycles: 100
      l2: {falloff: 1, warm_share: 1, store_share: 1, cold_store_share: 1}
      load: {start_cycles: 35, request_cycles: 4.3, latency_cycles: 250}
      store: {start_cycles: 35, request_cycles: 7.9, latency_cycles: 160, queue_cycles: 40}
      move: {rate: 256, burst_cycles: 1, latency_cycles: 32}
      l1: {start_cycles: 2, latency_cycles: 28}
      mad: {start_cycles: 10, latency_cycles: 6}
      vnchwconv: {slope: 2, latency_cycles: 32}
      vector: {least_cycles: 3}
      vadd: {slope: 1, latency_cycles: 32}
      vsub: {slope: 1, latency_cycles: 31}
      vmul: {slope: 1, latency_cycles: 32}
      vmax: {slope: 1, latency_cycles: 30}
      vand: {slope: 1, latency_cycles: 32}
      vdiv: {slope: 4, latency_cycles: 38}
      vadds: {slope: 1, latency_cycles: 31}
      vmuls: {slope: 1, latency_cycles: 33}
      vaxpy: {slope: 2, latency_cycles: 32}
      vmla: {slope: 6, latency_cycles: 38}
      vabs: {slope: 1, latency_cycles: 29}
      vexp: {slope: 4, float32_slope: 2, latency_cycles: 37}
      vln: {slope: 4, float32_slope: 2, latency_cycles: 37}
      vsqrt: {slope: 4, float32_slope: 2, latency_cycles: 39}
      vrec: {slope: 1, latency_cycles: 29}
      vector_dup: {slope: 1, latency_cycles: 24}
      vconv: {slope: 1, latency_cycles: 32}
      vcmp: {slope: 2, latency_cycles: 36}
      vsel: {slope: 2, latency_cycles: 27}
      vcadd: {slope: 7, float32_slope: 3, latency_cycles: 46}
      vcmax: {slope: 7, latency_cycles: 46}
      vcgadd: {slope: 7, float32_slope: 1, latency_cycles: 38}
      vcgmax: {slope: 7, float32_slope: 1, latency_cycles: 31}

  - basis: guessed
    source: >-
      nothing is published; for col2img a read and a write of 512 scattered bytes, at a quarter of
      the dense rate, and for vextract twice the cycles of vconv
    values:
      col2img: {slope: 8, latency_cycles: 32}
      vextract: {slope: 2, latency_cycles: 32}

dtypes: [float16, float32, int32, int8, uint8, bool]

# From the intrinsic lists of the same platform file. An empty list means any type.
instructions:
  set_flag wait_flag pipe_barrier set_vector_mask set_va_reg_sb set_atomic_none set_ctrl: []
  copy_gm_to_ubuf copy_ubuf_to_gm copy_ubuf_to_ubuf: []
  set_fmatrix set_padding set_fcol2img copy_gm_to_cbuf copy_ubuf_to_cbuf copy_cbuf_to_ubuf: []
  load_cbuf_to_ca load_cbuf_to_cb img2col_cbuf_to_ca img2col_cbuf_to_ub: [float16, int8, uint8]
  img2col_cbuf_to_cb vextract: [float16]
  mad: [float16, int8]
  copy_matrix_cc_to_ubuf: [float32, int32]
  col2img: [float16, float32]
  vadd vsub vmul vmax vmin: [float16, float32, int32]
  vdiv vadds vmuls vaxpy vabs vexp vln vsqrt vrec vrsqrt vcadd vsel: [float16, float32]
  vcmp_eq vcmp_ne vcmp_lt vcmp_gt vcmp_le vcmp_ge: [float16, float32]
  vcmpv_eq vcmpv_ne vcmpv_lt vcmpv_gt vcmpv_le vcmpv_ge: [float16, float32]
  vrelu vcmax vcmin vcgadd vcgmax vcgmin: [float16]
  vand vor vnot: [uint16]
  vector_dup: [float16, float32, int32, uint16]
  vmla vmadd: [float16, float32]
  scatter_vnchwconv_b16 vtranspose: [float16, uint16]
  vconv_f162f32 vconv_f322f16 vconv_f322f16o vconv_s82f16 vconv_u82f16 vconv_s322f32: []
  vconv_f162s8 vconv_f162s8a vconv_f162s8f vconv_f162s8c vconv_f162s8z: []
  vconv_f162u8 vconv_f162u8a vconv_f162u8f vconv_f162u8c vconv_f162u8z: []
  vconv_f162s32r vconv_f162s32a vconv_f162s32f vconv_f162s32c vconv_f162s32z: []
  vconv_f322s32r vconv_f322s32a vconv_f322s32f vconv_f322s32c vconv_f322s32z: []
