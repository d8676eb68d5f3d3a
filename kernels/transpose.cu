// graph.Transpose, by tiles, so that reads and writes both run along rows. The grid is (tiles across, tiles down, items).
#include "tensor.cuh"

KERNEL(kThreads) transpose(Tensor in, Tensor out, int rows, int cols) {
  __shared__ float tile[kWarp][kWarp + 1];
  int left = blockIdx.x * kWarp, top = blockIdx.y * kWarp, lane = threadIdx.x % kWarp;
  ROLLED for (int i = threadIdx.x / kWarp; i < kWarp; i += kThreads / kWarp) {
    if (top + i < rows && left + lane < cols) tile[i][lane] = in.item(blockIdx.z).get((top + i) * cols + left + lane);
  }
  __syncthreads();
  ROLLED for (int i = threadIdx.x / kWarp; i < kWarp; i += kThreads / kWarp) {
    if (left + i < cols && top + lane < rows) out.item(blockIdx.z).set((left + i) * rows + top + lane, tile[lane][i]);
  }
}
