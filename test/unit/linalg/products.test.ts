import { describe, expect, it, vi } from 'vitest';
import { CpuBackend } from '../../../src/device/cpu/backend.js';
import { expectClose, expectRefusal, expectSameBits, kindsOf, random, sw } from './fixtures.js';

const mesh = sw.mesh({ dp: 2, tp: 3 });

describe('products', () => {
  const [matrix, vector] = [
    sw.tensor([
      [1, 2],
      [3, 4],
    ]),
    sw.tensor([5, 6]),
  ];

  it('have the values of PyTorch', () => {
    expect(matrix.mm(matrix).toArray()).toEqual([
      [7, 10],
      [15, 22],
    ]);
    expect(matrix.mv(vector).toArray()).toEqual([17, 39]);
    expect(vector.matmul(matrix).toArray()).toEqual([23, 34]);
    expect(vector.dot(vector).toArray()).toBe(61);
    expect(vector.outer(sw.tensor([1n, 2n])).toArray()).toEqual([
      [5, 10],
      [6, 12],
    ]);
    expect(sw.linear(vector, matrix, vector).toArray()).toEqual([22, 45]);
    expect(sw.multiDot([vector, matrix, vector]).toArray()).toBe(319);
    expect(random([2, 1, 3, 4], 0).matmul(random([5, 4, 6], 1)).shape).toEqual([2, 5, 3, 6]);
  });

  it('over nothing are zero, or the bias', () => {
    expect(
      sw
        .zeros([1, 0])
        .mm(sw.zeros([0, 2]))
        .toArray(),
    ).toEqual([[0, 0]]);
    expect(sw.linear(sw.zeros([1, 0]), sw.zeros([2, 0]), vector).toArray()).toEqual([[5, 6]]);
  });

  it('of integers are exact, and wrap', () => {
    const large = sw.tensor([2n ** 31n + 1n, 3n], { layout: mesh.layout('tp') });
    expect(large.dot(large).item()).toBe(2n ** 62n + 2n ** 32n + 10n);
    const narrow = sw.tensor([2 ** 16, 3], { dtype: 'int32', layout: mesh.layout('dp') });
    expect(narrow.dot(narrow).item()).toBe(9);
  });

  it('give one factor its gradient when the other wants none', () => {
    for (const shapes of [
      [[3], [2, 3, 4]],
      [[2, 4, 3], [3]],
      [
        [2, 4, 3],
        [3, 2],
      ],
      [
        [4, 3],
        [2, 3, 4],
      ],
    ]) {
      const gradients = (wanted: number[]) => {
        const factors = shapes.map((shape, i) => random(shape, i, { requiresGrad: wanted.includes(i) }));
        return sw.grad(
          [factors[0].matmul(factors[1]).sum()],
          wanted.map((i) => factors[i]),
        );
      };
      gradients([0, 1]).forEach((expected, i) => expectSameBits(gradients([i])[0], expected));
    }
  });

  it('refuse what PyTorch refuses', () => {
    const batch = random([2, 2, 2], 0);
    expectRefusal(() => matrix.matmul(sw.zeros([3, 2])), 'SHAPE', /\[2, 2\].*\[3, 2\].*2 and 3/);
    expectRefusal(() => matrix.matmul(2), 'SHAPE', /use mul/);
    expectRefusal(() => batch.matmul(random([3, 2, 2], 0)), 'SHAPE', /do not broadcast/);
    expectRefusal(() => batch.bmm(matrix.unsqueeze(0)), 'SHAPE', /batches equal/);
    expectRefusal(() => batch.mm(matrix), 'SHAPE', /2-d and a 2-d/);
    expectRefusal(() => matrix.mv(matrix), 'SHAPE', /vec has shape/);
    expectRefusal(() => vector.dot(matrix), 'SHAPE', /1-d and a 1-d/);
    expectRefusal(() => vector.outer(matrix), 'SHAPE', /two 1-d/);
    expectRefusal(() => matrix.matmul(matrix.to('float64')), 'DTYPE', /float32, but other is float64/);
    expectRefusal(() => matrix.gt(0).matmul(matrix.gt(0)), 'DTYPE', /input is bool/);
    expectRefusal(() => sw.linear(matrix, batch), 'SHAPE', /weight has shape \[2, 2, 2\]/);
    expectRefusal(() => sw.linear(vector, matrix, matrix), 'SHAPE', /bias has shape \[2, 2\]/);
    expectRefusal(() => sw.linear(vector, matrix, vector.to('float64')), 'DTYPE', /bias is float64/);
    expectRefusal(() => sw.multiDot([matrix]), 'INVALID_ARGUMENT', /Pass 2 to 512/);
    expectRefusal(() => sw.multiDot(new Array(513).fill(matrix)), 'TOO_LARGE', /length 513/);
    expectRefusal(() => sw.multiDot([matrix, vector, matrix]), 'SHAPE', /tensors\[1\].*may be vectors/);
    expectRefusal(() => sw.multiDot([matrix, sw.zeros([3, 2])]), 'SHAPE', /tensors\[1\].*first length 2/);
    expectRefusal(() => sw.multiDot([matrix, matrix, vector.to('int32')]), 'DTYPE', /tensors\[2\] is int32/);
  });
});

describe('multiDot', () => {
  it('takes the order with the fewest multiplications', () => {
    // From the left this chain takes 40,500.
    const lengths = [30, 35, 15, 5, 10, 20, 25];
    const tensors = lengths.slice(1).map((columns, i) => random([lengths[i], columns], i));
    const run = vi.spyOn(CpuBackend.prototype, 'launch');
    const product = sw.multiDot(tensors);
    const counts = run.mock.calls.map(([name, [out, left]]) => (name === 'gemm' ? out.size * left.shape[1] : 0));
    run.mockRestore();
    expect(counts.reduce((a, b) => a + b)).toBe(15125);
    expectClose(
      product,
      tensors.reduce((a, b) => a.mm(b)),
      1e-4,
    );
  });
});

describe('linear on a mesh', () => {
  const requiresGrad = true;

  it('costs one all-reduce for a column-parallel and a row-parallel layer, and adds each bias once', () => {
    const shapes = [[4, 5, 8], [7, 8], [7], [8, 7], [8]];
    const layouts = [mesh.layout('dp'), mesh.layout('tp'), mesh.layout('tp'), mesh.layout(null, 'tp'), mesh.layout()];
    const layers = (sharded: boolean) => {
      const [x, w1, b1, w2, b2] = shapes.map((shape, i) =>
        random(shape, i, { layout: sharded ? layouts[i] : undefined }),
      );
      return sw.linear(sw.linear(x, w1, b1).relu(), w2, b2).relu();
    };
    const { result, collectives } = sw.trace(() => layers(true));
    expect(collectives).toMatchObject([{ kind: 'allReduce', axes: ['tp'] }]);
    expectClose(result, layers(false), 1e-6);
  });

  it('adds the bias once where the first ranks hold no features', () => {
    const x = sw.tensor([[3]], { layout: mesh.layout(null, ['dp', 'tp']) });
    expect(sw.linear(x, sw.tensor([[2]]), sw.tensor([10])).item()).toBe(16);
  });

  it('holds the terms of a 16-bit sum in float32', () => {
    const x = sw.tensor([256, 1, -256, 1], { dtype: 'bfloat16', layout: mesh.layout('dp') });
    expect(sw.linear(x, sw.ones([1, 4], { dtype: 'bfloat16' })).item()).toBe(2);
  });

  it('needs no communication with the batch and the sequence sharded', () => {
    const [x, w, b] = [random([3, 5, 8], 0, { layout: mesh.layout('dp', 'tp') }), random([6, 8], 1), random([6], 2)];
    const { result, collectives } = sw.trace(() => sw.linear(x, w, b));
    expect(collectives).toEqual([]);
    expect(result.layout.dims).toEqual([['dp'], ['tp'], []]);
    expectSameBits(result, sw.linear(x.full(), w, b));
  });

  it("leaves the weight's gradient pending when the leading dims are sharded", () => {
    const x = random([3, 5, 8], 0, { layout: mesh.layout('dp', 'tp') });
    const w = random([6, 8], 1, { layout: mesh.layout(), requiresGrad });
    const loss = sw
      .linear(x, w)
      .mul(x.narrow(2, 0, 6))
      .sum();
    expect(kindsOf(() => loss.backward())).toEqual([]);
    expect(kindsOf(() => w.grad!.data())).toEqual(['allReduce']);
    const rows = x.full().flatten(0, 1);
    expectClose(w.grad!, rows.narrow(1, 0, 6).t().mm(rows), 1e-6);
  });

  it("leaves the input's gradient pending over column-parallel weights, so that several share one all-reduce", () => {
    const x = random([5, 8], 0, { layout: mesh.layout(), requiresGrad });
    const [q, k] = [1, 2].map((seed) => random([6, 8], seed, { layout: mesh.layout('tp') }));
    const loss = sw.linear(x, q).mul(sw.linear(x, k)).sum();
    expect(kindsOf(() => loss.backward())).toEqual([]);
    expect(kindsOf(() => x.grad!.data())).toEqual(['allReduce']);
    const form = q.full().t().mm(k.full());
    expectClose(x.grad!, x.full().mm(form.add(form.t())), 1e-5);
  });
});
