// graph.Softmax. One thread, or a whole warp, serves each group. The grid is (groups x lanes, items).
#include "tensor.cuh"

KERNEL(kThreads) softmax(Tensor in, Tensor out, unsigned groups, int size, unsigned lanes) {
  unsigned group = thread_in_row_of_blocks() / lanes, first = threadIdx.x % lanes;
  if (group >= groups) return;
  in = in.item(blockIdx.y).from(int64_t(group) * size), out = out.item(blockIdx.y).from(int64_t(group) * size);
  float peak = -infinity(), total = 0;
  _Pragma("unroll 4") for (int i = first; i < size; i += lanes) peak = fmaxf(peak, in.get(i));
  peak = max_lanes(peak, lanes);
  _Pragma("unroll 4") for (int i = first; i < size; i += lanes) total += fast_exp2((in.get(i) - peak) * kLog2E);
  float share = 1 / sum_lanes(total, lanes);
  _Pragma("unroll 4") for (int i = first; i < size; i += lanes) out.set(i, fast_exp2((in.get(i) - peak) * kLog2E) * share);
}
