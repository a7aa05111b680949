// What Huawei's compiler accepts, restated from the vendor's documents for a host compiler.
// Nothing here is derived from autotile's table of instructions: the two are meant to be compared.
//
// GENERATION 1 (910): AKG's src/runtime/csim/halide_intrinsics.h, and the calls in asc-devkit's
// impl/basic_api/dav_c100. col2img is declared in neither, and follows AKG's max-pool gradient.
// GENERATION 2 (910B): chapter 6 of the CCE intrinsic manual, and the calls in dav_c220.
#include <stdint.h>

#define __global__
#define __aicore__
#if GENERATION == 2
#define __vector__
#define __cube__
#define __mix__(cubes, vectors)
#define __DAV_CUBE__
#define __DAV_VEC__
#define SECOND(...) , __VA_ARGS__
#else
#define SECOND(...)
#endif

struct half { explicit half(float); explicit operator float() const; };
struct bfloat16_t { explicit bfloat16_t(float); explicit operator float() const; };

namespace vendor {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;

template <class T, class... Listed> concept among = (__is_same(T, Listed) || ...);

enum class Space { gm, ubuf, cbuf, ca, cb, cc, biasbuf, fbuf };

// It changes its type by a cast, or by decaying to void, and never changes its space.
template <Space space, class T> struct Pointer {
  Pointer() = default;
  explicit Pointer(u64) requires(space != Space::gm);
  template <class From> explicit(!among<T, void>) Pointer(Pointer<space, From>);
  explicit operator u64() const;
  Pointer operator+(int64_t) const;
  Pointer operator-(int64_t) const;
  template <class Element = T>
  Element& operator[](int64_t) const requires(space == Space::ubuf || space == Space::gm);
};

template <class T> using gm_pointer = Pointer<Space::gm, T>;
template <class T> using ubuf_pointer = Pointer<Space::ubuf, T>;
template <class T> using cbuf_pointer = Pointer<Space::cbuf, T>;
template <class T> using ca_pointer = Pointer<Space::ca, T>;
template <class T> using cb_pointer = Pointer<Space::cb, T>;
template <class T> using cc_pointer = Pointer<Space::cc, T>;
template <class T> using biasbuf_pointer = Pointer<Space::biasbuf, T>;
template <class T> using fbuf_pointer = Pointer<Space::fbuf, T>;
template <class T> using GM = gm_pointer<T>;
template <class T> using UB = ubuf_pointer<T>;
template <class T> using L1 = cbuf_pointer<T>;

template <class T> concept real = among<T, half, float>;
template <class T> concept number = among<T, half, float, int32_t SECOND(int16_t)>;
template <class T> concept real_at_first = among<T, half, float SECOND(int16_t, int32_t)>;
template <class T> concept half_at_first = among<T, half SECOND(float)>;
template <class T> concept bits16 = among<T, int16_t, u16>;
template <class T> concept fillable = bits16<T> || among<T, half, float, int32_t, u32 SECOND(bfloat16_t)>;
template <class T> concept feedable = among<T, half, int8_t, u8 SECOND(bfloat16_t, float, int32_t, u32)>;

#if GENERATION == 2
using repeat_stride = u16;
#else
using repeat_stride = u8;
#endif

}  // namespace vendor

using namespace vendor;

// Control. Ids 6 and 7 exist on 910B, but belong to Ascend C's library.
enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL SECOND(PIPE_FIX = 10) };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3 SECOND(EVENT_ID4, EVENT_ID5) };
extern const int64_t block_idx;
u64 get_imm(u64);
void set_flag(pipe_t, pipe_t, event_t);
void wait_flag(pipe_t, pipe_t, event_t);
void pipe_barrier(pipe_t);
void set_ctrl(u64);
void set_atomic_none();
void set_vector_mask(u64 high, u64 low);
void set_fmatrix(u64);
void set_padding(u64);
void set_l1_3d_size(u64);

// Copies in blocks.
#define BURSTS u8 sid, u16 bursts, u16 length, u16 src_gap, u16 dst_gap
enum pad_t { PAD_NONE };
void copy_gm_to_ubuf(UB<void>, GM<void>, BURSTS);
void copy_ubuf_to_gm(GM<void>, UB<void>, BURSTS);
void copy_ubuf_to_ubuf(UB<void>, UB<void>, BURSTS);
void copy_gm_to_cbuf(L1<void>, GM<void>, BURSTS, pad_t);

// Lane by lane.
#define THREE_STRIDES u8 repeat, u8, u8, u8, u8, u8, u8
#define TWO_STRIDES u8 repeat, u16, u16, repeat_stride, repeat_stride
#define BINARY(name, types) template <types T> void name(UB<T>, UB<T>, UB<T>, THREE_STRIDES);
#define UNARY(name, types) template <types T> void name(UB<T>, UB<T>, TWO_STRIDES);
#define WITH_SCALAR(name, types) template <types T> void name(UB<T>, UB<T>, T, TWO_STRIDES);
BINARY(vadd, number) BINARY(vsub, number) BINARY(vmul, number)
BINARY(vmax, number) BINARY(vmin, number)
BINARY(vdiv, real) BINARY(vmla, real) BINARY(vmadd, real)
BINARY(vand, bits16) BINARY(vor, bits16) UNARY(vnot, bits16)
UNARY(vabs, real) UNARY(vexp, real) UNARY(vln, real)
UNARY(vsqrt, real) UNARY(vrec, real) UNARY(vrsqrt, real)
UNARY(vrelu, among<half SECOND(float, int32_t)>)
WITH_SCALAR(vadds, real_at_first) WITH_SCALAR(vmuls, real_at_first) WITH_SCALAR(vaxpy, real)
template <fillable T> void vector_dup(UB<T>, T, TWO_STRIDES);

#define COMPARE(relation, types)                                        \
  template <real T> void vcmp_##relation(UB<T>, UB<T>, THREE_STRIDES); \
  template <types T> void vcmpv_##relation(UB<u8>, UB<T>, UB<T>, THREE_STRIDES);
template <class T> concept equatable = among<T, half, float SECOND(int32_t)>;
COMPARE(eq, equatable) COMPARE(ne, real)
COMPARE(lt, real) COMPARE(le, real) COMPARE(gt, real) COMPARE(ge, real)
template <real T> void vsel(UB<T>, UB<T>, UB<T>, THREE_STRIDES SECOND(u8 mode));

#define CONVERT(name, From, To) void vconv_##name(UB<To>, UB<From>, TWO_STRIDES);
#define DIRECTED(name, From, To)                          \
  CONVERT(name##a, From, To) CONVERT(name##f, From, To) \
  CONVERT(name##c, From, To) CONVERT(name##z, From, To)
#define ROUNDED(name, From, To) CONVERT(name##r, From, To) DIRECTED(name, From, To)
CONVERT(f162f32, half, float) CONVERT(f322f16, float, half) CONVERT(f322f16o, float, half)
CONVERT(s82f16, int8_t, half) CONVERT(f162s8, half, int8_t) DIRECTED(f162s8, half, int8_t)
CONVERT(u82f16, u8, half) CONVERT(f162u8, half, u8) DIRECTED(f162u8, half, u8)
CONVERT(s322f32, int32_t, float) ROUNDED(f162s32, half, int32_t) ROUNDED(f322s32, float, int32_t)

// Across lanes.
#define REDUCE(name, types, ...) \
  template <types T> void name(UB<T>, UB<T>, u8 repeat, u16, u16, u16 __VA_ARGS__);
enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };
REDUCE(vcadd, real, SECOND(bool to_accumulator))
REDUCE(vcmax, half_at_first, SECOND(Order_t)) REDUCE(vcmin, half_at_first, SECOND(Order_t))
REDUCE(vcgadd, half_at_first) REDUCE(vcgmax, half_at_first) REDUCE(vcgmin, half_at_first)

enum ub_addr8_t { VA0, VA1, VA2, VA3, VA4, VA5, VA6, VA7 };
void set_va_reg_sb(ub_addr8_t, u64 (&)[8]);
void scatter_vnchwconv_b16(ub_addr8_t, ub_addr8_t, u8 repeat, u16, u16);
void vtranspose(UB<u16>, UB<u16>);

// Instructions that load L0A have a twin for L0B.
#define FEED(before, after, ...)                                            \
  template <feedable T> void before##a##after(ca_pointer<T>, L1<T>, __VA_ARGS__); \
  template <feedable T> void before##b##after(cb_pointer<T>, L1<T>, __VA_ARGS__);
#define MAD(Sum, T, ...) \
  void mad(cc_pointer<Sum>, ca_pointer<T>, cb_pointer<T>, u16 m, u16 k, u16 n, __VA_ARGS__);

#if GENERATION == 1

enum csize_t { CSIZE0, CSIZE1 };
enum ConvRelu_t { CRMODE_NONE, CRMODE_F32toF16_NONE, CRMODE_F32toF16_RELU, CRMODE_NONE_RELU = 5 };
void copy_ubuf_to_cbuf(L1<void>, UB<void>, BURSTS);
void copy_cbuf_to_ubuf(UB<void>, L1<void>, BURSTS);
FEED(load_cbuf_to_c, , u16 first, u8 repeat, u16 src_stride, u8 sid, bool transpose)
FEED(img2col_cbuf_to_c, , u64 xm, u64 xt, csize_t)
template <feedable T> void img2col_cbuf_to_ub(UB<T>, L1<T>, u64 xm, u64 xt, csize_t);
void set_fcol2img(u64);
template <real T> void col2img(UB<T>, UB<T>, u64 xm, u64 xt);
MAD(float, half, bool init) MAD(int32_t, int8_t, bool init)
template <among<float, int32_t> Sum, among<Sum, half> T>
void copy_matrix_cc_to_ubuf(UB<T>, cc_pointer<Sum>, BURSTS, ConvRelu_t);
void vextract(UB<half>, UB<half>, u64);

#else

void set_mask_norm(), set_mask_count(), set_atomic_add();
void set_atomic_max(), set_atomic_min(), set_atomic_s16();
void set_mov_pad_val(u64), set_fmatrix_b(u64);
template <class T, class S> void create_cbuf_matrix(L1<T>, int64_t config, S value);
void copy_cbuf_to_gm(GM<void>, L1<void>, BURSTS);
void set_atomic_f16(), set_atomic_f32(), set_atomic_bf16(), set_atomic_s32(), set_atomic_s8();

enum bm_t { BM_DISABLE, BM_ENABLE };
void copy_ubuf_to_gm(GM<void>, UB<void>, BURSTS, bm_t);
#define BYTE_BURSTS u8 sid, u16 bursts, u32 length, u8 left, u8 right, u32 src_gap, u32 dst_gap
#define EXACT(width)                                                  \
  void copy_gm_to_ubuf_align_##width(UB<void>, GM<void>, BYTE_BURSTS); \
  void copy_ubuf_to_gm_align_##width(GM<void>, UB<void>, BYTE_BURSTS);
EXACT(b8) EXACT(b16) EXACT(b32)

WITH_SCALAR(vmaxs, number) WITH_SCALAR(vmins, number)
CONVERT(bf162f32, bfloat16_t, float) CONVERT(f162s8r, half, int8_t) CONVERT(f162u8r, half, u8)
ROUNDED(f322f16, float, half) ROUNDED(f322bf16, float, bfloat16_t) ROUNDED(f322f32, float, float)
ROUNDED(s322f32, int32_t, float) ROUNDED(bf162s32, bfloat16_t, int32_t)
template <among<u16, u32> T> void vbrcb(UB<T>, UB<T>, u16, u16, u8 repeat);
ROUNDED(f322s64, float, int64_t) ROUNDED(s642f32, int64_t, float) ROUNDED(f322s16, float, int16_t)
ROUNDED(f162s16, half, int16_t) ROUNDED(s162f16, int16_t, half) CONVERT(s162f16, int16_t, half)
CONVERT(s162f32, int16_t, float) CONVERT(s322s16, int32_t, int16_t)
CONVERT(s322s64, int32_t, int64_t) CONVERT(s642s32, int64_t, int32_t)

#define COMPARE_SCALAR(relation, types) \
  template <types T> void vcmpvs_##relation(UB<u8>, UB<T>, T, TWO_STRIDES);
COMPARE_SCALAR(eq, equatable) COMPARE_SCALAR(ne, real) COMPARE_SCALAR(lt, real)
COMPARE_SCALAR(le, real) COMPARE_SCALAR(gt, real) COMPARE_SCALAR(ge, real)
void set_cmpmask(UB<void>);

template <class T> concept whole = among<T, int16_t, u16, int32_t, u32>;
UNARY(vcopy, whole) REDUCE(vcpadd, real)
template <whole T> void vshl(UB<T>, UB<T>, u32 distance, TWO_STRIDES);
template <whole T> void vshr(UB<T>, UB<T>, u32 distance, TWO_STRIDES, bool round);
template <among<u16, u32> T> void vgather(UB<T>, UB<u32>, u32 base, u16, u8 repeat);
template <among<u16, u32> T> void vreducev2(UB<T>, UB<T>, UB<T>, u16 repeat, u8, u8 pattern, u16, u8);
template <real T> void vbitsort(UB<T>, UB<T>, UB<u32>, u8 repeat);
template <real T> void vmrgsort4(UB<T>, UB<T> lists[4], u64 lengths, u64 config);
void scatter_vnchwconv_b8(ub_addr8_t, ub_addr8_t, u8 repeat, u16, u16, bool, bool);
void scatter_vnchwconv_b32(ub_addr8_t, ub_addr8_t, u8 repeat, u16, u16);

#define ND2NZ(width, ...)                       \
  template <among<__VA_ARGS__> T>               \
  void copy_gm_to_cbuf_multi_nd2nz_##width(L1<T>, GM<T>, u8 sid, u16, u16, u16, u16, u16, u16, u16, u16);
ND2NZ(b8, int8_t, u8) ND2NZ(b16, half, bfloat16_t, int16_t, u16) ND2NZ(b32s, float, int32_t, u32)

enum addr_cal_mode_t { inc, dec };
FEED(load_cbuf_to_c, , u16 first, u8 repeat, u16 src_stride, u16 dst_gap, u8 sid, bool transpose,
     addr_cal_mode_t)
FEED(load_cbuf_to_c, _transpose, u16 first, u8 repeat, u16 src_stride, u16 dst_gap, bool downward,
     u16 fractal_gap)
#define PATCH u16, u16, u16, u16, u8, u8, u8, u8, u8, u8, bool, bool, bool, bool, u16 channels
template <feedable T> void img2colv2_cbuf_to_ca(ca_pointer<T>, L1<T>, PATCH);
template <feedable T> requires(!among<T, int8_t, u8>)
void img2colv2_cbuf_to_cb(cb_pointer<T>, L1<T>, PATCH);
void copy_cbuf_to_bt(u64 address, L1<void>, u16 convert, u16 bursts, u16 length, u16, u16);

#define MODES u8, u8, u8 unit_flag, bool k_align, bool, bool from_bias, bool init
MAD(float, half, MODES) MAD(float, bfloat16_t, MODES) MAD(float, float, MODES)
MAD(int32_t, int8_t, MODES)

enum QuantMode_t { NoQuant, F322F16, F322BF16 = 16, VREQ8, REQ8, VDEQF16, DEQF16, VQF322B8_PRE,
                   QF322B8_PRE };
#define FIXPIPE(T, Sum)                                                                          \
  void copy_matrix_cc_to_gm(GM<T>, cc_pointer<Sum>, u8 sid, u16 n, u16 m, u32 dst_stride,        \
                            u16 src_stride, u8 unit_flag, QuantMode_t, u8 relu, bool, bool nz2nd);
FIXPIPE(float, float) FIXPIPE(half, float) FIXPIPE(bfloat16_t, float) FIXPIPE(int32_t, int32_t)
FIXPIPE(half, int32_t) FIXPIPE(int8_t, int32_t) FIXPIPE(u8, int32_t) FIXPIPE(int8_t, float) FIXPIPE(u8, float)
void set_nd_para(u64);
void set_quant_pre(u64);
void set_fpc(u64);
void copy_cbuf_to_fbuf(fbuf_pointer<void>, L1<void>, u16 bursts, u16 length, u16, u16);

// Between the cores of a mixed launch.
int64_t get_subblockid();
void set_ffts_base_addr(u64);
void ffts_cross_core_sync(pipe_t, u64 config);
void wait_flag_dev(int64_t id);

#endif
