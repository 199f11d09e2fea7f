/** The contract of a transport. */
import assert from 'node:assert/strict';
import { Member, type Program } from '../../src/collectives/member.js';
import { vote } from '../../src/collectives/vote.js';
import { DTYPES } from '../../src/dtype.js';
import { local, type DType, type LocalArray, type Mesh, type Runtime, type Scalar } from '../../src/index.js';
import { cast, isFloat } from '../reference/plain.js';
import { assertRefuses, count, meshesOf, ranksAlong, type Suite } from './suite.js';

type Op = 'sum' | 'max' | 'min';
type Make = (values: readonly Scalar[], shape?: number[], dtype?: DType) => LocalArray;

interface Group {
  readonly axes: string[];
  readonly rank: number;
  /** The ranks of this one's group, in order. */
  readonly peers: number[];
  readonly index: number;
}

const OPS: Op[] = ['sum', 'max', 'min'];

function run<Result>(sw: Runtime, mesh: Mesh, program: (member: Member, make: Make) => Program<Result>) {
  const { lockstep, device } = sw.home.mover;
  const ranks = lockstep.ranksOf(mesh);
  const make: Make = (values, shape = [values.length], dtype = 'int32') =>
    local.fromValues(device, values, shape, dtype);
  const programs = ranks.map((rank) => program(new Member(mesh, rank, device), make));
  return lockstep.run('test', 'compute', mesh, ranks, programs).map((result, i) => ({ result, rank: ranks[i] }));
}

/** No axis, each alone, the two outer ones, and all of them in both orders. */
function axisSetsOf({ axes }: Mesh): string[][] {
  const sets = [[], ...axes.map((axis) => [axis]), axes.filter((axis) => axis !== 'b'), [...axes], axes.toReversed()];
  return [...new Map(sets.map((set) => [set.join(), set])).values()];
}

/** Runs a program over every mesh and set of axes. It is judged afterwards, since a throw inside it ends an MPI job. */
function overGroups<Result>(
  sw: Runtime,
  program: (member: Member, group: Group, make: Make) => Program<Result>,
  expected: (group: Group) => Result,
  axisSets = axisSetsOf,
): void {
  for (const mesh of meshesOf(sw)) {
    for (const axes of axisSets(mesh)) {
      const groupOf = (rank: number): Group => {
        const peers = ranksAlong(mesh, rank, axes);
        return { axes, rank, peers, index: peers.indexOf(rank) };
      };
      for (const { rank, result } of run(sw, mesh, (member, make) => program(member, groupOf(member.rank), make))) {
        const where = `rank ${rank} of ${mesh} over [${axes}]`;
        assert.deepEqual({ where, result }, { where, result: expected(groupOf(rank)) });
      }
    }
  }
}

const backwards = ({ axes }: Mesh) => [axes.toReversed()];
const valuesIn = (array: LocalArray) => [...array.download()].map((value) => cast(value, array.dtype));
const seen = (array: LocalArray) => ({ shape: [...array.shape], values: valuesIn(array) });

/** Differs by rank and position. Integers overflow, int64 passes 2^53, and float sums depend on their order. */
function term(rank: number, i: number, dtype: DType): Scalar {
  const k = ((rank * 7 + i * 3) % 11) - 5;
  if (dtype === 'bool') return (rank + i) % 4 === 0 && i % 3 > 0;
  if (dtype === 'int64') return BigInt(k) * 2n ** 60n + BigInt(rank);
  if (!isFloat(dtype)) return cast(k * 423_456_791, dtype);
  return rank === 1 && i === 2 ? NaN : cast((k + 0.1) * 7 ** ((rank + i) % 4), dtype);
}

/** In the order given. The 16-bit floats are summed in float32 and rounded once. */
function joined(op: Op, terms: Scalar[], dtype: DType): Scalar {
  const pair = (a: number, b: number) => {
    if (op === 'sum') return cast(a + b, dtype.endsWith('float16') ? 'float32' : dtype) as number;
    return Number.isNaN(b) || (op === 'max' ? b > a : b < a) ? b : a;
  };
  return cast((terms as number[]).reduce(pair), dtype);
}

function reducesInOrder(sw: Runtime, op: Op, dtype: DType, length: number, axisSets = axisSetsOf): void {
  const terms = (rank: number) => count(length).map((i) => term(rank, i, dtype));
  overGroups(
    sw,
    function* (member, { axes, rank }, make) {
      return valuesIn(yield* member.allReduce(make(terms(rank), [length], dtype), op, axes));
    },
    ({ peers }) =>
      count(length).map((i) =>
        joined(
          op,
          peers.map((peer) => term(peer, i, dtype)),
          dtype,
        ),
      ),
    axisSets,
  );
}

/** Uneven, and 0 for some ranks. */
const lengthOn = (rank: number) => (rank * 2) % 3;
const label = (rank: number, i: number) => 100 * rank + i;
const labels = (rank: number, length: number) => count(length).map((i) => label(rank, i));

function disagreement(sw: Runtime, program: (member: Member, make: Make) => Program<unknown>, message: RegExp): void {
  for (const mesh of meshesOf(sw).filter(({ size }) => size > 1)) {
    assertRefuses(() => run(sw, mesh, program), 'COLLECTIVE_MISMATCH', message);
  }
  reducesInOrder(sw, 'sum', 'int32', 3, backwards);
}

export default {
  'allReduce joins the members in order, over any axes'(sw) {
    reducesInOrder(sw, 'sum', 'float32', 7);
    reducesInOrder(sw, 'max', 'int64', 0);
  },

  'allReduce takes every dtype and reduction'(sw) {
    for (const dtype of DTYPES) for (const op of OPS) reducesInOrder(sw, op, dtype, 13, backwards);
  },

  'allReduce of a long array has the bits that a short one would'(sw) {
    reducesInOrder(sw, 'sum', 'float64', 2053, backwards);
    reducesInOrder(sw, 'sum', 'bfloat16', 8209, backwards);
  },

  'allReduce reads a strided array, and leaves it as it was'(sw) {
    for (const rows of [2, 1500]) {
      overGroups(
        sw,
        function* (member, { axes, rank }, make) {
          const array = make(labels(rank, 3 * rows), [rows, 3]);
          return [valuesIn(yield* member.allReduce(array.permute([1, 0]), 'max', axes)), valuesIn(array)];
        },
        ({ peers, rank }) => [
          count(3).flatMap((c) => count(rows).map((r) => label(Math.max(...peers), 3 * r + c))),
          labels(rank, 3 * rows),
        ],
        backwards,
      );
    }
  },

  'allGather joins uneven and empty pieces along the first dim'(sw) {
    overGroups(
      sw,
      function* (member, { axes, rank }, make) {
        return valuesIn(yield* member.allGather(make(labels(rank, lengthOn(rank))), 0, axes));
      },
      ({ peers }) => peers.flatMap((peer) => labels(peer, lengthOn(peer))),
    );
  },

  'allGather joins along a later dim, by given cuts'(sw) {
    const cutsOf = (peers: number[]) => peers.reduce((cuts, peer) => [...cuts, cuts.at(-1)! + lengthOn(peer)], [0]);
    overGroups(
      sw,
      function* (member, { axes, rank, peers }, make) {
        const own = make(labels(rank, 2 * lengthOn(rank)), [2, lengthOn(rank)]);
        return seen(yield* member.allGather(own, -1, axes, cutsOf(peers)));
      },
      ({ peers }) => ({
        shape: [2, cutsOf(peers).at(-1)!],
        values: [0, 1].flatMap((row) =>
          peers.flatMap((peer) => labels(peer, 2 * lengthOn(peer)).splice(row * lengthOn(peer), lengthOn(peer))),
        ),
      }),
    );
  },

  'allStack stacks 0-d arrays'(sw) {
    overGroups(
      sw,
      function* (member, { axes, rank }, make) {
        return seen(yield* member.allStack(make([rank], []), axes));
      },
      ({ peers }) => ({ shape: [peers.length], values: peers }),
    );
  },

  'reduceScatter gives each rank its part, even where there are fewer columns than ranks'(sw) {
    const [rows, columns, dtype] = [2, 5, 'float16' as const];
    overGroups(
      sw,
      function* (member, { axes, rank }, make) {
        const own = make(
          count(rows * columns).map((i) => term(rank, i, dtype)),
          [rows, columns],
          dtype,
        );
        return valuesIn(yield* member.reduceScatter(own, 'sum', 1, axes));
      },
      ({ peers, index }) => {
        const [start, end] = [index, index + 1].map((i) => Math.floor((i * columns) / peers.length));
        return count(rows * columns)
          .filter((i) => i % columns >= start && i % columns < end)
          .map((i) =>
            joined(
              'sum',
              peers.map((peer) => term(peer, i, dtype)),
              dtype,
            ),
          );
      },
    );
  },

  'reduceScatter follows given cuts'(sw) {
    overGroups(
      sw,
      function* (member, { axes, rank, peers }, make) {
        return valuesIn(yield* member.reduceScatter(make(labels(rank, 3)), 'min', 0, axes, [...peers.map(() => 0), 3]));
      },
      ({ peers, index }) => (index === peers.length - 1 ? labels(Math.min(...peers), 3) : []),
    );
  },

  'allToAll delivers an array of its own size to each rank'(sw) {
    const letter = (from: number, to: number) => labels(10 * from + to, 2 * lengthOn(from + 2 * to));
    overGroups(
      sw,
      function* (member, { axes, rank, peers }, make) {
        const arrays = peers.map((peer) => make(letter(rank, peer), [letter(rank, peer).length / 2, 2]));
        return (yield* member.allToAll(arrays, axes)).map(seen);
      },
      ({ peers, rank }) => peers.map((peer) => ({ shape: [lengthOn(peer + 2 * rank), 2], values: letter(peer, rank) })),
    );
  },

  'broadcast gives every rank the array of the last member'(sw) {
    overGroups(
      sw,
      function* (member, { axes, rank, peers }, make) {
        return valuesIn(yield* member.broadcast(make(labels(rank, 4), [2, 2]).permute([1, 0]), peers.length - 1, axes));
      },
      ({ peers }) => [0, 2, 1, 3].map((i) => label(peers.at(-1)!, i)),
    );
  },

  'sendReceive keeps the order of messages around a ring'(sw) {
    overGroups(
      sw,
      function* (member, { axes, rank, peers, index }, make) {
        const [to, from] = [(index + 1) % peers.length, (index + peers.length - 1) % peers.length];
        const sends = [[rank, 1], [], [rank, 2]].map((values) => ({ to, array: make(values) }));
        const receives = [2, 0, 2].map((length) => ({ from, shape: [length], dtype: 'int32' as const }));
        return (yield* member.sendReceive(sends, receives, axes)).map(valuesIn);
      },
      ({ peers, index }) => [[peers.at(index - 1)!, 1], [], [peers.at(index - 1)!, 2]],
    );
  },

  'the trace has each collective, with the bytes that all ranks received'(sw) {
    for (const mesh of meshesOf(sw).filter(({ size }) => size > 1)) {
      const [p, { axes }] = [mesh.size, mesh];
      const { collectives } = sw.trace(() =>
        run(sw, mesh, function* (member, make) {
          const array = make(count(p));
          yield* member.allReduce(array, 'sum', axes);
          yield* member.allGather(array, 0, axes);
          yield* member.reduceScatter(array, 'sum', 0, axes);
          yield* member.allToAll(
            count(p).map(() => array),
            axes,
          );
          yield* member.broadcast(array, 0, axes);
          yield* member.barrier(axes);
        }),
      );
      const once = 4 * p * (p - 1);
      const bytes = {
        allReduce: 2 * once,
        allGather: p * once,
        reduceScatter: once,
        allToAll: p * once,
        broadcast: once,
        barrier: 0,
      };
      assert.deepEqual(
        collectives,
        Object.entries(bytes).map(([kind, bytes]) => ({ kind, axes, bytes, op: 'test' })),
      );
    }
  },

  'a vote makes every rank throw the fault at the lowest position'(sw) {
    for (const mesh of meshesOf(sw)) {
      const fault = (rank: number) => ({ position: 50 - rank, code: 'OUT_OF_RANGE' as const, message: `räng ${rank}` });
      const body = () =>
        run(sw, mesh, (member) => vote(member, member.rank % 2 === 0 ? fault(member.rank) : undefined));
      assertRefuses(body, 'OUT_OF_RANGE', new RegExp(`^räng ${(mesh.size - 1) & ~1}$`));
      run(sw, mesh, (member) => vote(member, undefined));
    }
  },

  'ranks that disagree about a shape all throw, and can go on'(sw) {
    const program = (member: Member, make: Make) =>
      member.allReduce(make(count(member.rank === 1 ? 3 : 2)), 'sum', member.mesh.axes);
    disagreement(sw, program, /rank 1: allReduce sum of int32\[3\]/);
  },

  'ranks that disagree about a dtype, a reduction, a root or a kind all throw'(sw) {
    const odd = <T>({ rank }: Member, usual: T, other: T) => (rank === 1 ? other : usual);
    disagreement(
      sw,
      (m, make) => m.allReduce(make([1], [1], odd(m, 'int32', 'float32')), 'sum', m.mesh.axes),
      /float32/,
    );
    disagreement(sw, (m, make) => m.allReduce(make([1]), odd(m, 'max', 'min'), m.mesh.axes), /allReduce min/);
    disagreement(sw, (m, make) => m.broadcast(make([1]), odd(m, 0, 1), m.mesh.axes), /from member 1/);
    disagreement(
      sw,
      (m, make) => odd<Program<unknown>>(m, m.allStack(make([1]), m.mesh.axes), m.barrier(m.mesh.axes)),
      /rank 1: barrier/,
    );
  },

  'a message that nobody receives, or that comes out of order, throws on every rank'(sw) {
    const exchange = (lengths: number[]) => (member: Member, make: Make) =>
      member.sendReceive(
        member.rank === 0 ? [1, 2].map((length) => ({ to: 1, array: make(count(length)) })) : [],
        member.rank === 1 ? lengths.map((length) => ({ from: 0, shape: [length], dtype: 'int32' as const })) : [],
        member.mesh.axes,
      );
    for (const lengths of [[1], [2, 1], [1, 2, 2]]) disagreement(sw, exchange(lengths), /rank 0: sendReceive/);
  },
} satisfies Suite;
