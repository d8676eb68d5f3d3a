// A matrix product without tensor cores, for any type, size and addressing.
#pragma once
#include "tensor.cuh"

constexpr int kPlainTile = 64;
constexpr int kPlainThreads = 256;

// Block x of the grid computes one tile: finish(row, col, the sum over k of left(row, k) * right(col, k)).
template <class Left, class Right, class Finish>
DEVICE void plain_product(int rows, int cols, int depth, Left left, Right right, Finish finish) {
  constexpr int kStep = 16, kShare = 4;
  __shared__ __align__(16) float lefts[kStep][kPlainTile + 4], rights[kStep][kPlainTile + 4];
  unsigned across = (cols + kPlainTile - 1) / kPlainTile;
  int top = blockIdx.x / across * kPlainTile, first = blockIdx.x % across * kPlainTile;
  int x = threadIdx.x % kStep, y = threadIdx.x / kStep;

  float sums[kShare][kShare] = {};
  ROLLED for (int start = 0; start < depth; start += kStep) {
    ROLLED for (int i = y; i < kPlainTile; i += kPlainThreads / kStep) {
      lefts[x][i] = start + x < depth && top + i < rows ? left(top + i, start + x) : 0;
      rights[x][i] = start + x < depth && first + i < cols ? right(first + i, start + x) : 0;
    }
    __syncthreads();
    _Pragma("unroll 2") for (int k = 0; k < kStep; k++) {
      UNROLLED for (int i = 0; i < kShare * kShare; i++) {
        sums[i / kShare][i % kShare] += lefts[k][y * kShare + i / kShare] * rights[k][x * kShare + i % kShare];
      }
    }
    __syncthreads();
  }
  // Passing through shared memory lets one copy of `finish` write whole rows.
  UNROLLED for (int i = 0; i < kShare; i++) {
    UNROLLED for (int j = 0; j < kShare; j++) lefts[y][x * kShare + j] = sums[i][j];
    __syncwarp();
    int row = top + y * kShare + i;
    ROLLED for (int j = x; j < kPlainTile; j += kStep) {
      if (row < rows && first + j < cols) finish(row, first + j, lefts[y][j]);
    }
    __syncwarp();
  }
}
