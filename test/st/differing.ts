/** Processes that differ, as every runtime catches them at the next exchange, and programs that only seem to. */
import assert from 'node:assert/strict';
import { REMEMBERED_CALLS } from '../../src/core/fingerprints.js';
import { createRuntime, type Layout, type Runtime, type Tensor } from '../../src/index.js';
import { dataParallel, Linear, parallelize, Sampler } from '../../src/train/index.js';
import { assertRefuses, count, type Suite } from '../suites/suite.js';

interface Job {
  readonly sw: Runtime;
  readonly rows: Layout;
  readonly replicated: Layout;
  readonly rank: number;
}

function jobOf(): Job {
  const sw = createRuntime({ seed: 0, debug: false });
  const mesh = sw.mesh({ a: sw.processes });
  const [rows, replicated] = [mesh.layout('a'), mesh.layout()];
  return { sw, rows, replicated, rank: sw.zeros([1], { layout: rows }).shards()[0].rank };
}

/** `odd` is 1 in process 1 and 0 in the others. The program passes without it, and the job goes on after the error. */
function catches(mistake: (job: Job, odd: number) => unknown, message: RegExp) {
  return () => {
    const job = jobOf();
    mistake(job, 0);
    assertRefuses(() => mistake(job, Number(job.rank === 1)), 'PROCESSES_DIFFER', message);
    assert.equal(job.sw.ones([4], { layout: job.rows }).sum().item(), 4);
  };
}

const passes = (program: (job: Job) => void) => () => program(jobOf());

function readInTurn(tensors: Tensor[], odd: number): void {
  for (const tensor of odd ? tensors.toReversed() : tensors) tensor.data();
}

export default {
  'a number that differs is named, however many ops lie before the exchange': catches(
    ({ sw, rows }, odd) =>
      sw
        .ones([6, 2], { layout: rows })
        .mul(odd * 0.5)
        .exp()
        .T.contiguous()
        .sum()
        .item(),
    /^item: rank 0 and rank 1 do not mean the same tensor\. In mul, other is 0 on rank 0, but 0.5 on rank 1\./,
  ),
  'a sampler with a seed of the rank': catches(({ sw, rows }, odd) => {
    const batch = new Sampler(sw, { size: 30, batchSize: 6, seed: odd }).nextBatch();
    batch.load((own) => own, { layout: rows }).data();
  }, /The random stream of load has seed 0/),
  'integers that differ beyond the digits of a double': catches(
    ({ sw, rows }, odd) =>
      sw
        .arange(6, { layout: rows })
        .add(2n ** 60n + BigInt(odd))
        .data(),
    /add/,
  ),
  'a standalone tensor that differs in one element': catches(({ sw, rows }, odd) => {
    const data = new Float32Array(90_000).fill(odd, 54_321, 54_322);
    sw.ones([300, 300], { layout: rows })
      .add(sw.tensor(data, { shape: [300, 300] }).T)
      .max()
      .item();
  }, /In add, other differs between rank 0 and rank 1/),
  'a standalone tensor that one process has written since its last use': catches(({ sw, rows }, odd) => {
    const [x, factor] = [sw.ones([6], { layout: rows }), sw.ones([6])];
    x.mul(factor).data();
    if (odd) factor.narrow(0, 1, 1).neg_();
    x.mul(factor).data();
  }, /In mul, other differs/),
  'an index that differs': catches(
    ({ sw, rows }, odd) =>
      sw
        .arange(12, { layout: rows })
        .view(6, 2)
        .get([0, 1 + odd])
        .data(),
    /differs between/,
  ),
  'global data that differs in a part that the process does not keep': catches(
    ({ sw, rows }, odd) => sw.tensor([odd, 2, 3, 4], { layout: rows }).sum().item(),
    /In tensor, the data differs/,
  ),
  'a standalone tensor that differs, when it is sharded': catches(
    ({ sw, rows }, odd) => sw.tensor([1, 2, 3, odd]).redistribute(rows).full(),
    /the data differs/,
  ),
  'an attribute that differs': catches(
    ({ sw, rows }, odd) => sw.ones([4, 2], { layout: rows }).tril(odd).data(),
    /from tril with { diagonal: 0 } on rank 0, but from tril with { diagonal: 1 } on rank 1/,
  ),
  'a view that differs': catches(
    ({ sw, rows }, odd) => sw.arange(12, { layout: rows }).view(6, 2).select(1, odd).data(),
    /other views of a tensor/,
  ),
  'a draw that only one process made': catches(({ sw, rows }, odd) => {
    if (odd) sw.rand([1]);
    sw.rand([4], { layout: rows }).data();
  }, /The random stream of rand has seed 0 and offset 4 on rank 0, but seed 0 and offset 8 on rank 1/),
  'a write that only one process made, through a view': catches(({ sw, rows }, odd) => {
    const x = sw.ones([6, 2], { layout: rows });
    if (odd) x.select(1, 0).zero_();
    x.data();
  }, /from zero_ on rank 1/),
  'a rate that differs, when the next gradients are reduced': catches(({ sw, rows, replicated }, odd) => {
    const weights = count(2).map(() => sw.ones([1], { layout: replicated, requiresGrad: true }));
    for (const rate of [0.1 * (1 + odd), 0.1]) {
      sw.ones([6], { layout: rows }).mul(weights[0]).mul(weights[1]).sum().backward();
      for (const w of weights) sw.noGrad(() => w.sub_(w.grad!, { alpha: rate }));
      for (const w of weights) w.grad = null;
    }
  }, /^grad: .* In sub_, alpha is 0.1 on rank 0, but 0.2 on rank 1/),
  'a model that is built under a seed of the rank': catches(({ sw, rows }, odd) => {
    sw.manualSeed(odd);
    const model = parallelize(new Linear(sw, 2, 2), rows.mesh, { '': dataParallel('a') });
    model
      .forward(sw.ones([6, 2]))
      .sum()
      .item();
  }, /The random stream of uniform_ has seed 0 and offset \d+ on rank 0, but seed 1/),
  'a cause that lies far back': catches(({ sw, rows }, odd) => {
    const x = sw.ones([3], { layout: rows }).add(odd);
    for (let i = 0; i < REMEMBERED_CALLS; i++) sw.ones([3], { layout: rows });
    x.data();
  }, /too many calls back/),

  'two sums that are read in different orders': catches(
    ({ sw, rows }, odd) =>
      readInTurn(
        [1, 100].map((value) => sw.full([3], value, { layout: rows, dtype: 'float32' }).mean()),
        odd,
      ),
    /is 1 on rank 0, but 100 on rank 1.* in the same order/,
  ),
  'two results of one op that are read in different orders': catches(
    ({ sw, rows }, odd) => readInTurn(sw.randn([6, 2], { layout: rows }).chunk(2, 1), odd),
    /other views/,
  ),
  "two tensors of the ranks' own data that are read in different orders": catches(
    ({ sw, rows }, odd) =>
      readInTurn(
        [1, 100].map((k) => sw.fromLocal((rank) => [k * rank], { layout: rows })),
        odd,
      ),
    /In fromLocal, the data differs/,
  ),
  'replicas that are given other pieces': catches(
    ({ sw, replicated }, odd) => sw.fromLocal(() => sw.tensor([1, odd]), { layout: replicated }),
    /^fromLocal: rank 0 and rank 1 are replicas in .*, but their pieces differ/,
  ),
  'a value that differs on a sub-mesh, when it leaves that': catches(({ sw, rows }, odd) => {
    const own = sw.ones([2], { layout: rows.mesh.slice({ a: 1 }).layout() });
    own.mul(2 + odd).data();
  }, /In mul, other is 2 on rank 0, but 3 on rank 1/),

  'calls of other shapes are still a mismatch': passes(({ sw, rows, rank }) => {
    const read = () =>
      sw
        .ones([6, 1 + rank], { layout: rows })
        .sum(0)
        .data();
    assertRefuses(read, 'COLLECTIVE_MISMATCH', /rank 1: allReduce sum of \w+\[2\]/);
  }),
  "a rank's own data, seeds and work pass": passes(({ sw, rows, rank }) => {
    const w = sw.ones([2], { requiresGrad: true });
    for (let i = 0; i <= rank; i++)
      w.mul(sw.rand([2], { seed: rank }))
        .sum()
        .backward();
    const x = sw.fromLocal(() => sw.full([rank + 1], rank).add(w.grad!.sum().mul(0)), { layout: rows });
    const doubled = sw.fromLocal(() => x.shards()[0].local.mul(2), { layout: rows });
    sw.onLeader(() => x.mul(3));
    if (rank === 1) x.add(rank).shards();
    assert.equal(
      doubled.sub(x).sum().item(),
      count(sw.processes).reduce((sum, r) => sum + r * (r + 1), 0),
    );
  }),
  "a replica's shard passes as a standalone tensor": passes(({ sw, rows, replicated }) => {
    const [{ local }] = sw.full([6], 2, { layout: replicated, dtype: 'float32' }).shards();
    assert.equal(sw.ones([6], { layout: rows }).mul(local).sum().item(), 12);
    assert.equal(
      sw
        .fromLocal(() => local, { layout: replicated })
        .sum()
        .item(),
      12,
    );
  }),
  'equal standalone tensors pass, however each process came by them': passes(({ sw, rows, rank }) => {
    for (const n of [6, 6000]) {
      const ways = [
        () => sw.arange(n),
        () => sw.arange(2 * n).narrow(0, 0, n),
        () => sw.stack([sw.arange(n), sw.full([n], rank, { dtype: 'int64' })], 1).select(1, 0),
      ];
      const own = ways[rank % 3]();
      if (rank === 1) own.add_(1).sub_(1);
      assert.equal(sw.arange(n, { layout: rows }).sub(own).abs().max().item(), 0n);
    }
  }),
  'a tensor that is overwritten forgets that it differed': passes(({ sw, rows, rank }) => {
    const x = sw.randn([6], { layout: rows, seed: rank });
    assert.equal(
      x
        .copy_(sw.ones([6]))
        .sum()
        .item(),
      6,
    );
  }),
  "a rank's own data on a sub-mesh passes to the others": passes(({ sw, rows }) => {
    const own = sw.fromLocal(() => [process.pid], { layout: rows.mesh.slice({ a: 1 }).layout() });
    assert.equal(own.mul(0).redistribute(rows).add(1).sum().item(), 1);
  }),
} satisfies Suite;
