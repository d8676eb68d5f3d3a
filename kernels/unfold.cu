// graph.Unfold. A thread moves `run` channels, which is 8 or 1. The grid is (runs of the output, items).
#include "tensor.cuh"

KERNEL(kThreads) unfold(Tensor in, Tensor out, unsigned channels, unsigned side, unsigned out_side, unsigned kernel, int stride, int pad, int run) {
  unsigned i = thread_in_row_of_blocks() * run, tap = i / channels, line = tap / kernel, cell = line / kernel;
  if (cell >= out_side * out_side) return;
  unsigned y = cell / out_side * stride - pad + line % kernel, x = cell % out_side * stride - pad + tap % kernel;
  bool inside = y < side && x < side;
  unsigned from = (y * side + x) * channels + i % channels;
  if (run == 8) out.item(blockIdx.y).set_eight(i, inside ? in.item(blockIdx.y).get_eight(from) : Eight{});
  else out.item(blockIdx.y).set(i, inside ? in.item(blockIdx.y).get(from) : 0);
}
