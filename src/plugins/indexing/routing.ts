/** Reads and writes in which each index is sent to the rank that owns it, and to no other. */
import {
  contiguousStrides,
  local,
  range,
  sizeOf,
  type LocalArray,
  type Program,
  type Rank,
  type Shape,
} from '../../kit.js';
import { byAddress, read, slicesAt, takeSlices, workingDType, write, type Access, type WriteMode } from './access.js';
import { truePositions } from './positions.js';
import { freeDims, ownerAxes, rowDims } from './sharding.js';

type Arrays = readonly (LocalArray | null)[];

/** A rank's part of the domain as a list of entries, each with one address and one row. */
class Entries {
  /** The dims of the domain: those that tell entries apart, then those of a row. */
  readonly order: readonly number[];
  readonly rowShape: Shape;
  readonly count: number;
  /** The target's dims that a row follows. */
  readonly targetRow: readonly number[];

  constructor(
    readonly rank: Rank,
    readonly access: Access,
  ) {
    const { along, target } = access.addressing;
    const row = rowDims(access.addressing);
    this.order = [...range(access.shape.length).filter((d) => !row.includes(d)), ...row];
    this.rowShape = row.map((d) => access.shape[d]);
    this.count = sizeOf(access.indexShape);
    this.targetRow = row.map((d) => along[target].indexOf(d));
  }

  /** Sends each rank along `axes` the addresses that lie in its shard. Returns which entries went where, and what came. */
  *exchange(arrays: Arrays, axes: readonly string[]): Program<{ sent: LocalArray[]; received: LocalArray[] }> {
    const { mesh, rank } = this.rank;
    const parcels = mesh.groupOf(rank, axes).map((peer) => {
      const addresses = this.#addressesIn(peer, arrays);
      const picks = truePositions(addresses);
      return { picks, addresses: takeSlices(addresses, 0, picks) };
    });
    const received = yield* this.rank.allToAll(
      parcels.map(({ addresses }) => addresses),
      axes,
    );
    return { sent: parcels.map(({ picks }) => picks), received };
  }

  /** Addresses count in a contiguous shard, since a rank cannot know its peers' strides. */
  #addressesIn(peer: number, arrays: Arrays): LocalArray {
    const { rank, access } = this;
    const { along, target } = access.addressing;
    const box = rank.plan.inputs[target].boxOf(peer);
    const strides = contiguousStrides(box.shape);
    const addresses = access.addresses(arrays, box, strides);
    along[target].forEach((d, own) => {
      if (d === null || this.targetRow.includes(own)) return;
      const length = access.shape[d];
      const places = rank
        .call('arange', [], { end: length })
        .reshape(access.shape.map((_, k) => (k === d ? length : 1)));
      rank.device.launch('foldIndex', [addresses, places], [0, length, strides[own], 0]);
    });
    return addresses.reshape([this.count]);
  }
}

export function* routedRead(rank: Rank, access: Access, arrays: Arrays): Program<LocalArray> {
  const entries = new Entries(rank, access);
  const { order, rowShape, count, targetRow } = entries;
  const axes = ownerAxes(rank.plan.inputs, access.addressing);
  const { sent, received } = yield* entries.exchange(arrays, axes);
  const shard = byAddress(arrays[access.addressing.target]!.contiguous(), targetRow);
  const replies = yield* rank.allToAll(
    received.map((addresses) => read(slicesAt(shard, 0, addresses, 1), [addresses.size, ...rowShape])),
    axes,
  );
  const rows = local.empty(rank.device, [count, ...rowShape], shard.dtype);
  replies.forEach((reply, peer) => write(slicesAt(rows, 0, sent[peer]), reply, 'assign'));
  return rows.reshape(order.map((d) => access.shape[d])).permute(order.map((_, d) => order.indexOf(d)));
}

/** Writes `values`, which have the domain's local shape, into the contiguous `shard` or a copy, and returns that. */
export function* routedWrite(
  rank: Rank,
  access: Access,
  arrays: Arrays,
  { shard, values, mode }: { shard: LocalArray; values: LocalArray; mode: WriteMode },
): Program<LocalArray> {
  const entries = new Entries(rank, access);
  const { along, indices } = access.addressing;
  const free: readonly (number | null)[] = freeDims(access.addressing);
  const senders = indices.flatMap(({ input }) =>
    rank.plan.inputs[input].dims.flatMap(({ axes }, own) => (free.includes(along[input][own]) ? axes : [])),
  );
  const axes = [...new Set(senders)];
  const { sent, received } = yield* entries.exchange(arrays, axes);
  const rows = values.permute(entries.order).reshape([entries.count, ...entries.rowShape]);
  const arrived = yield* rank.allToAll(
    sent.map((picks) => takeSlices(rows, 0, picks)),
    axes,
  );
  const working = shard.to(workingDType(shard.dtype, mode));
  const target = byAddress(working, entries.targetRow);
  arrived.forEach((parcel, peer) => write(slicesAt(target, 0, received[peer], 1), parcel.to(working.dtype), mode));
  return working.to(shard.dtype);
}
