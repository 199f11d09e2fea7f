/** The plans of indexed reads and writes. A dim of the target that is indexed always stays where it is. */
import {
  itemSize,
  lengthOf,
  range,
  sizeOf,
  Spec,
  wholeDim,
  type Dim,
  type Layout,
  type Plan,
  type SpecFields,
} from '../../kit.js';
import type { Addressing, Along } from './addressing.js';

type Inputs = readonly (Spec | null)[];

/** How each sharded dim of the domain is cut. */
type Sharding = ReadonlyMap<number, Dim>;

/** Something whose dims may decide how the domain is sharded. */
interface Leader {
  readonly dims: readonly Dim[];
  readonly along: Along;
}

/** The axes that shard the target's indexed dims: those along which ranks own different indices. */
export function ownerAxes(inputs: Inputs, { target, indices }: Addressing): string[] {
  return indices.flatMap(({ dim }) => inputs[target]!.dims[dim]?.axes ?? []);
}

/** Whether a plan gives ranks indices that others own, so that each must be sent to its owner. */
export function isRouted(inputs: Inputs, addressing: Addressing): boolean {
  const owners = ownerAxes(inputs, addressing);
  return addressing.indices.some(({ input }) =>
    inputs[input]!.dims.some(({ axes }) => axes.some((axis) => owners.includes(axis))),
  );
}

/** The dims of the domain that the target does not follow. Elements that meet in one place differ only in these. */
export function freeDims({ shape, along, target }: Addressing): number[] {
  return range(shape.length).filter((d) => !along[target].includes(d));
}

/** The dims of the domain along which no index changes, so that one address serves a whole row. */
export function rowDims({ along, target, indices }: Addressing): number[] {
  return along[target].filter((d): d is number => d !== null && !indices.some(({ input }) => along[input].includes(d)));
}

function leadersAmong(inputs: Inputs, { along }: Addressing, order: readonly number[]): Leader[] {
  return order.flatMap((i) => (inputs[i] ? { dims: inputs[i].dims, along: along[i] } : []));
}

/** Takes each leader's sharded dims in turn, where the domain's dim is `open` and the axes are not yet in use. */
export function ledBy(leaders: readonly Leader[], taken: readonly string[], open: readonly number[]): Sharding {
  const sharding = new Map<number, Dim>();
  const used = [...taken];
  for (const { dims, along } of leaders) {
    dims.forEach((dim, own) => {
      const d = along[own];
      if (d === null || !open.includes(d) || sharding.has(d)) return;
      if (dim.axes.length === 0 || dim.axes.some((axis) => used.includes(axis))) return;
      sharding.set(d, dim);
      used.push(...dim.axes);
    });
  }
  return sharding;
}

/** A dim of this length whose shards start where those of `dim` do. */
function fitted(dim: Dim | undefined, length: number): Dim {
  if (!dim) return wholeDim(length);
  return { axes: dim.axes, cuts: dim.cuts.map((cut) => Math.min(cut, length)).with(-1, length) };
}

function inputsUnder(inputs: Inputs, { along, target }: Addressing, sharding: Sharding): (Spec | null)[] {
  return inputs.map(
    (spec, i) =>
      spec &&
      spec.with({
        dims: spec.dims.map((dim, own) => {
          const d = along[i][own];
          if (d !== null) return fitted(sharding.get(d), lengthOf(dim));
          return i === target ? dim : wholeDim(lengthOf(dim));
        }),
      }),
  );
}

/** What routing sends over all ranks, if the owners are spread evenly: an address and a row for each index. */
function routedBytes(inputs: Inputs, addressing: Addressing, sharding: Sharding): number {
  const { shape, target } = addressing;
  const { mesh, dtype } = inputs[target]!;
  const owners = ownerAxes(inputs, addressing);
  const row = sizeOf(rowDims(addressing).map((d) => shape[d]));
  const copies = mesh.size / mesh.sizeOf([...sharding.values()].flatMap(({ axes }) => axes));
  const sent = row === 0 ? 0 : (sizeOf(shape) / row) * (8 + row * itemSize(dtype));
  return Math.ceil(sent * copies * (1 - 1 / mesh.sizeOf(owners)));
}

export interface ReadOptions {
  /** The layout that the caller wants for the output. */
  readonly layout?: Layout | undefined;
  /** The target moves in no plan, and none of it is sent but as a term of the output. */
  readonly anchored?: boolean;
}

/**
 * Where ranks own different indices, either all of them see each index, and the output is a pending sum of what they
 * own, or the indices stay sharded and are routed.
 */
export function readPlans(inputs: Inputs, addressing: Addressing, { layout, anchored }: ReadOptions): Plan[] {
  const { shape, target, indices } = addressing;
  const { mesh, dtype } = inputs[target]!;
  const owners = ownerAxes(inputs, addressing);
  const all = range(shape.length);
  const own = leadersAmong(inputs, addressing, [target]);
  const others = leadersAmong(
    inputs,
    addressing,
    indices.map(({ input }) => input),
  );
  const wanted = layout?.mesh.key === mesh.key ? [{ dims: Spec.of(shape, dtype, layout).dims, along: all }] : [];
  const planFor = (sharding: Sharding, pending: readonly string[]): Plan<SpecFields> & { inputs: Inputs } => ({
    inputs: inputsUnder(inputs, addressing, sharding),
    outputs: [
      { mesh, dtype, dims: all.map((d) => fitted(sharding.get(d), shape[d])), partial: { op: 'sum', axes: pending } },
    ],
  });

  const orders = [
    ...wanted.map((leader) => [...own, leader, ...others]),
    [...own, ...others],
    ...(anchored || owners.length > 0 ? [] : [[...wanted, ...others, ...own]]),
  ];
  const plans = orders.map((leaders) => planFor(ledBy(leaders, owners, all), owners));
  if (anchored) return plans;

  const carried = ledBy(
    [...own, ...others],
    owners,
    all.filter((d) => !freeDims(addressing).includes(d)),
  );
  const taken = [...carried.values()].flatMap(({ axes }) => axes);
  const sharding = new Map([...carried, ...ledBy(others, taken, freeDims(addressing))]);
  const routed = planFor(sharding, []);
  return isRouted(routed.inputs, addressing)
    ? [...plans, { ...routed, bytes: routedBytes(inputs, addressing, sharding) }]
    : plans;
}

/**
 * Each rank applies what falls in its shard, in index order, so that no sum or last write depends on the mesh. It
 * either sees all the values that could, or is sent just those that do.
 */
export function writePlans(
  inputs: Inputs,
  addressing: Addressing,
  { source, inPlace }: { source: number; inPlace: boolean },
): Plan[] {
  const { shape, target, indices } = addressing;
  const owners = ownerAxes(inputs, addressing);
  const free = freeDims(addressing);
  const followed = range(shape.length).filter((d) => !free.includes(d));
  const own = leadersAmong(inputs, addressing, [target]);
  // The values come first, as they are the most to move.
  const others = leadersAmong(inputs, addressing, [source, ...indices.map(({ input }) => input)]);
  const planFor = (sharding: Sharding): Plan<SpecFields> & { inputs: Inputs } => {
    const specs = inputsUnder(inputs, addressing, sharding);
    return { inputs: specs, outputs: [specs[target]!] };
  };

  const carried = ledBy(inPlace ? own : [...own, ...others], owners, followed);
  if (owners.length === 0) {
    return inPlace ? [planFor(carried)] : [planFor(carried), planFor(ledBy([...others, ...own], [], followed))];
  }
  // Only along the first free dim is the order of the senders that of the indices.
  const first = free.filter((d) => shape[d] > 1).slice(0, 1);
  const taken = [...carried.values()].flatMap(({ axes }) => axes);
  const sharding = new Map([...carried, ...ledBy(others, taken, first)]);
  const routed = planFor(sharding);
  return isRouted(routed.inputs, addressing)
    ? [planFor(carried), { ...routed, bytes: routedBytes(inputs, addressing, sharding) }]
    : [planFor(carried)];
}
