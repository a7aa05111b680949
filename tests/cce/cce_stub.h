// Just enough of CCE for a host compiler to check printed kernels.
#include <stdint.h>
#define __global__
#define __aicore__
#define __gm__
#define __ubuf__
struct half { half(float); };
struct bfloat16_t { bfloat16_t(float); };
enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3 };
enum ub_addr8_t { VA0, VA1, VA2, VA3 };
extern const int64_t block_idx;
uint64_t get_imm(uint64_t);
void set_flag(pipe_t, pipe_t, event_t);
void wait_flag(pipe_t, pipe_t, event_t);
void pipe_barrier(pipe_t);
void set_vector_mask(uint64_t, uint64_t);
void set_va_reg_sb(ub_addr8_t, uint64_t*);
void copy_gm_to_ubuf(void*, void*, int, int, int, int, int);
void copy_ubuf_to_gm(void*, void*, int, int, int, int, int);
void scatter_vnchwconv_b16(ub_addr8_t, ub_addr8_t, int, int, int);
template <class T> void vmuls(T*, T*, T, int, int, int, int, int);
template <class T> void vector_dup(T*, T, int, int, int, int, int);
