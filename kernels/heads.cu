// graph.SpreadHeads and graph.JoinHeads. The grid is (values of the output, items).
#include "tensor.cuh"

KERNEL(kThreads) spread_heads(Tensor in, Tensor out, unsigned tokens, unsigned cols, unsigned head_size, float scale) {
  unsigned i = thread_in_row_of_blocks(), head = i / (tokens * cols);
  if (head >= cols / head_size) return;
  out.item(blockIdx.y).set(i, i % cols / head_size == head ? in.item(blockIdx.y).get(i % (tokens * cols)) * scale : 0);
}

KERNEL(kThreads) join_heads(Tensor in, Tensor out, unsigned tokens, unsigned cols, unsigned head_size) {
  unsigned i = thread_in_row_of_blocks();
  if (i < tokens * cols) out.item(blockIdx.y).set(i, in.item(blockIdx.y).get(i % cols / head_size * tokens * cols + i));
}
