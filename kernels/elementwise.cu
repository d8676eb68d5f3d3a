// graph.Add, graph.Gather and the steps around a cuBLASLt product. The grid is (threads, items).
#include "tensor.cuh"

// `b` repeats as often as needed.
KERNEL(kThreads) add(Tensor a, Tensor b, Tensor out, unsigned values, unsigned b_values) {
  unsigned i = thread_in_row_of_blocks();
  if (i < values) out.item(blockIdx.y).set(i, a.item(blockIdx.y).get(i) + b.item(blockIdx.y).get(i % b_values));
}

// Copies some values, from `first` on, into the output's type.
KERNEL(kThreads) convert(Tensor in, Tensor out, unsigned first, unsigned values) {
  unsigned i = thread_in_row_of_blocks();
  if (i < values) out.item(blockIdx.y).set(i, in.item(blockIdx.y).get(first + i));
}

// Each thread reads its eight values before it writes them, so the read-only cache cannot hold a stale copy that matters.
KERNEL(kThreads) activate_in_place(Tensor t, unsigned values, Activation activation) {
  unsigned i = 8 * thread_in_row_of_blocks();
  if (i >= values) return;
  Eight e = t.item(blockIdx.y).get_eight(i);
  activate(e, activation);
  t.item(blockIdx.y).set_eight(i, e);
}
