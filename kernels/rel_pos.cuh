// What every form of relative-position attention reads: see graph.RelPos.
#pragma once
#include "tensor.cuh"

struct RelPos {
  Tensor qkv, padding, row_table, col_table, out;
  int grid, side, heads, head_size;
  float scale, unscale, exp2_scale;  // the last two are 1 / scale and scale * log2(e), which as arguments take no register

  DEVICE int width() const { return heads * head_size; }
  DEVICE int tokens() const { return side * side; }
  DEVICE int across() const { return (grid + side - 1) / side; }
};

enum Part : int { kQuery, kKey, kValue };

// Window addresses one head of one window in place. Positions count from the window's corner.
struct Window {
  const RelPos& op;
  int item, head, top, left, height, width;  // the last two stop at the edge of the grid

  DEVICE Window(const RelPos& op, int item, unsigned index, int head) : op(op), item(item), head(head) {
    top = index / op.across() * op.side, left = index % op.across() * op.side;
    height = min(op.side, op.grid - top), width = min(op.side, op.grid - left);
  }

  DEVICE bool holds(int y, int x) const { return y < height && x < width; }
  DEVICE int cell(int y, int x) const { return (top + y) * op.grid + left + x; }

  // A token's query, key or value. Outside the grid, that is the padding's.
  DEVICE Tensor token(Part part, int y, int x) const {
    Tensor row = holds(y, x) ? op.qkv.item(item).from(cell(y, x) * 3 * op.width()) : op.padding;
    return row.from(part * op.width() + head * op.head_size);
  }
  DEVICE Tensor token(Part part, unsigned index) const { return token(part, index / op.side, index % op.side); }

  DEVICE Tensor output(int y, int x) const { return op.out.item(item).from(cell(y, x) * op.width() + head * op.head_size); }

  DEVICE float dot(Tensor a, Tensor b) const {
    float sum = 0;
    ROLLED for (int i = 0; i < op.head_size; i++) sum += a.get(i) * b.get(i);
    return sum;
  }

  // One warp fills `terms` with a query's term for each row of keys, and then for each column.
  DEVICE void position_terms(float* terms, int y, int x) const {
    ROLLED for (int i = threadIdx.x; i < 2 * op.side; i += kWarp) {
      Tensor table = i < op.side ? op.row_table : op.col_table;
      int distance = i < op.side ? y - i : x - (i - op.side);
      terms[i] = dot(token(kQuery, y, x), table.from((distance + op.side - 1) * op.head_size));
    }
    __syncwarp();
  }
};
