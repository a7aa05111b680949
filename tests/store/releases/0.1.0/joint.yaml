# A target without a base, as release 0.1.0 takes it.
constants:
- basis: guessed
  source: ascend910 with 12 cores
  values: {cores: 12, vector_cores_per_core: 1, cube_is_separate: 0, clock_mhz: 1000, ub_bytes: 262144,
    l1_bytes: 1048576, l0a_bytes: 65536, l0b_bytes: 65536, l0c_bytes: 262144, l2_bytes: 33554432,
    load.dram_rate: 32, load.l2_rate: 110, store.dram_rate: 32, store.l2_rate: 64, l1.to_l0a_rate: 512,
    l1.to_l0b_rate: 256, l1.to_ub_rate: 128, l0c.to_ub_rate: 256, mad.slope: 1, event_ids: 4, unary_repeat_stride_bits: 8,
    scalar_block_stride_bits: 16, mask_write_is_barrier: 1, dram_gb_per_s: 941.7, dram_write_gb_per_s: 942.1,
    l2_gb_per_s: 4022.0, launch_us: 0.3461, launch_per_core_us: 0.1196, block_start_cycles: 301.8,
    contention_exponent: 12.02, issue_cycles: 1, flag_cycles: 78.89, scalar_access_cycles: 10, l2.falloff: 0.82,
    l2.warm_share: 0.9999, l2.store_share: 1.0, l2.cold_store_share: 1, load.start_cycles: 31.36,
    load.request_cycles: 7.761, load.latency_cycles: 210.5, store.start_cycles: 30.81, store.request_cycles: 10.43,
    store.latency_cycles: 127.9, move.rate: 256, move.burst_cycles: 1, move.latency_cycles: 32, l1.start_cycles: 2,
    l1.latency_cycles: 28, mad.start_cycles: 9.816, mad.latency_cycles: 5.957, vnchwconv.slope: 2,
    vnchwconv.latency_cycles: 32, vector.least_cycles: 3, vadd.slope: 1, vadd.latency_cycles: 32,
    vsub.slope: 1, vsub.latency_cycles: 31, vmul.slope: 1, vmul.latency_cycles: 32, vmax.slope: 1,
    vmax.latency_cycles: 30, vand.slope: 1, vand.latency_cycles: 32, vdiv.slope: 4, vdiv.latency_cycles: 38,
    vadds.slope: 1, vadds.latency_cycles: 31, vmuls.slope: 1, vmuls.latency_cycles: 33, vaxpy.slope: 2,
    vaxpy.latency_cycles: 32, vmla.slope: 6, vmla.latency_cycles: 38, vabs.slope: 1, vabs.latency_cycles: 29,
    vexp.slope: 4, vexp.float32_slope: 2, vexp.latency_cycles: 37, vln.slope: 4, vln.float32_slope: 2,
    vln.latency_cycles: 37, vsqrt.slope: 4, vsqrt.float32_slope: 2, vsqrt.latency_cycles: 39, vrec.slope: 1,
    vrec.latency_cycles: 29, vector_dup.slope: 1, vector_dup.latency_cycles: 24, vconv.slope: 1, vconv.latency_cycles: 32,
    vcmp.slope: 2, vcmp.latency_cycles: 36, vsel.slope: 2, vsel.latency_cycles: 27, vcadd.slope: 7,
    vcadd.float32_slope: 3, vcadd.latency_cycles: 46, vcmax.slope: 7, vcmax.latency_cycles: 46, vcgadd.slope: 7,
    vcgadd.float32_slope: 1, vcgadd.latency_cycles: 38, vcgmax.slope: 7, vcgmax.float32_slope: 1,
    vcgmax.latency_cycles: 31, col2img.slope: 8, col2img.latency_cycles: 32, vextract.slope: 2, vextract.latency_cycles: 32}
dtypes: [float16, float32, int32, int8, uint8, bool]
instructions:
  ? set_flag wait_flag pipe_barrier set_vector_mask set_va_reg_sb set_atomic_none set_ctrl copy_gm_to_ubuf
    copy_ubuf_to_gm copy_ubuf_to_ubuf set_fmatrix set_padding set_fcol2img copy_gm_to_cbuf copy_ubuf_to_cbuf
    copy_cbuf_to_ubuf vconv_f162f32 vconv_f322f16 vconv_f322f16o vconv_s82f16 vconv_u82f16 vconv_s322f32
    vconv_f162s8 vconv_f162s8a vconv_f162s8f vconv_f162s8c vconv_f162s8z vconv_f162u8 vconv_f162u8a
    vconv_f162u8f vconv_f162u8c vconv_f162u8z vconv_f162s32r vconv_f162s32a vconv_f162s32f vconv_f162s32c
    vconv_f162s32z vconv_f322s32r vconv_f322s32a vconv_f322s32f vconv_f322s32c vconv_f322s32z
  : []
  load_cbuf_to_ca load_cbuf_to_cb img2col_cbuf_to_ca img2col_cbuf_to_ub: [float16, int8, uint8]
  img2col_cbuf_to_cb vextract vrelu vcmax vcmin vcgadd vcgmax vcgmin: [float16]
  mad: [float16, int8]
  copy_matrix_cc_to_ubuf: [float32, int32]
  ? col2img vdiv vadds vmuls vaxpy vabs vexp vln vsqrt vrec vrsqrt vcadd vsel vcmp_eq vcmp_ne vcmp_lt
    vcmp_gt vcmp_le vcmp_ge vcmpv_eq vcmpv_ne vcmpv_lt vcmpv_gt vcmpv_le vcmpv_ge vmla vmadd
  : [float16, float32]
  vadd vsub vmul vmax vmin: [float16, float32, int32]
  vand vor vnot: [uint16]
  vector_dup: [float16, float32, int32, uint16]
  scatter_vnchwconv_b16 vtranspose: [float16, uint16]
extra_operands: {}
