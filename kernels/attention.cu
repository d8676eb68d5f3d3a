// graph.Attention. In the decoder one side is a handful of tokens, so memory and not arithmetic sets the pace.
#include "tensor.cuh"

struct Attention {
  Tensor q, k, v, out;
  int queries, keys, heads;
  int lanes;  // that share out one query's keys: 1, or a whole warp
  float scale;
};

// The grid is (queries x heads x lanes, items).
template <int kHead>
DEVICE void attend(const Attention& op) {
  unsigned task = thread_in_row_of_blocks() / op.lanes, lane = threadIdx.x % op.lanes;
  if (task >= op.queries * op.heads) return;
  // Neighbouring warps should read the same keys, and neighbouring threads neighbouring queries.
  int query = op.lanes > 1 ? task % op.queries : task / op.heads, head = op.lanes > 1 ? task / op.queries : task % op.heads;
  auto at = [&](int row, int part) { return (row * op.heads + head) * kHead + 8 * part; };
  Tensor keys = op.k.item(blockIdx.y), values = op.v.item(blockIdx.y);

  Eight own[kHead / 8], mixed[kHead / 8] = {};
  UNROLLED for (int part = 0; part < kHead / 8; part++) own[part] = op.q.item(blockIdx.y).get_eight(at(query, part));
  float peak = -infinity(), total = 0;
  ROLLED for (int key = lane; key < op.keys; key += op.lanes) {
    float score = 0;
    Eight value[kHead / 8];
    UNROLLED for (int part = 0; part < kHead / 8; part++) {
      Eight other = keys.get_eight(at(key, part));
      value[part] = values.get_eight(at(key, part));
      UNROLLED for (int i = 0; i < 8; i++) score += own[part].v[i] * other.v[i];
    }
    score *= op.scale * kLog2E;
    float most = fmaxf(peak, score), fade = fast_exp2(peak - most), weight = fast_exp2(score - most);
    peak = most, total = total * fade + weight;
    UNROLLED for (int i = 0; i < kHead; i++) mixed[i / 8].v[i % 8] = mixed[i / 8].v[i % 8] * fade + weight * value[i / 8].v[i % 8];
  }

  float share = fast_reciprocal(total);
  if (op.lanes > 1) {
    float fade = fast_exp2(peak - max_lanes(peak));
    share = fast_reciprocal(sum_lanes(total * fade));
    UNROLLED for (int i = 0; i < kHead; i++) mixed[i / 8].v[i % 8] *= fade;
    ROLLED for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      UNROLLED for (int i = 0; i < kHead; i++) mixed[i / 8].v[i % 8] += __shfl_xor_sync(kAllLanes, mixed[i / 8].v[i % 8], distance);
    }
  }
  UNROLLED for (int part = 0; part < kHead / 8; part++) {
    UNROLLED for (float& sum : mixed[part].v) sum *= share;
    if (lane == 0) op.out.item(blockIdx.y).set_eight(at(query, part), mixed[part]);
  }
}

KERNEL(kThreads) attention_16(Attention op) { attend<16>(op); }
KERNEL(kThreads) attention_32(Attention op) { attend<32>(op); }
