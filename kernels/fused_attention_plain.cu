// graph.RelPosAttention without tensor cores, for float32 and for unusual head sizes.
#include "rel_pos.cuh"
#include "tensor_core.cuh"

// One warp serves one query, 32 keys at a time. The grid is (cells, heads, items).
KERNEL(kWarp) fused_attention_plain(RelPos op) {
  float *terms = reinterpret_cast<float*>(dynamic_shared), *weights = terms + 2 * op.side, *mixed = weights + kWarp;
  unsigned row = blockIdx.x / op.grid, col = blockIdx.x % op.grid;
  Window window(op, blockIdx.z, row / op.side * op.across() + col / op.side, blockIdx.y);
  int y = row % op.side, x = col % op.side;
  window.position_terms(terms, y, x);
  ROLLED for (int i = threadIdx.x; i < op.head_size; i += kWarp) mixed[i] = 0;

  float peak = -infinity(), total = 0;
  ROLLED for (int first = 0; first < op.tokens(); first += kWarp) {
    unsigned key = first + threadIdx.x;
    float score = -infinity();
    if (key < op.tokens()) {
      float product = window.dot(window.token(kQuery, y, x), window.token(kKey, key));
      score = product * op.scale + terms[key / op.side] + terms[op.side + key % op.side];
    }
    float most = fmaxf(peak, max_lanes(score)), fade = fast_exp2((peak - most) * kLog2E);
    float weight = weights[threadIdx.x] = fast_exp2((score - most) * kLog2E);
    peak = most, total = total * fade + weight;
    __syncwarp();
    ROLLED for (int i = threadIdx.x; i < op.head_size; i += kWarp) {
      float sum = mixed[i] * fade;
      ROLLED for (int j = 0; j < min(kWarp, op.tokens() - first); j++) sum += weights[j] * window.token(kValue, first + j).get(i);
      mixed[i] = sum;
    }
    __syncwarp();
  }
  total = sum_lanes(total);
  ROLLED for (int i = threadIdx.x; i < op.head_size; i += kWarp) window.output(y, x).set(i, mixed[i] / total);
}
