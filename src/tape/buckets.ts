/** Does many pending sums in a few all-reduces. */
import { Member } from '../collectives/member.js';
import type { Tensor } from '../core/tensor.js';
import type { LocalArray } from '../device/array.js';
import { freeingTemporaries } from '../device/temporaries.js';
import { itemSize } from '../dtype.js';
import { contiguousStrides } from '../layout/geometry.js';
import { empty } from '../local/create.js';

/** Past this size latency no longer matters, and packing would only cost memory. */
const BUCKET_BYTES = 2 ** 22;

function resolveBucket(op: string, tensors: readonly Tensor[]): void {
  if (tensors.length === 1) return void tensors[0].resolve(op);
  const { mover } = tensors[0].home;
  const { lockstep } = mover;
  const { mesh, partial, heldDType } = tensors[0].spec;
  const [ranks, devices] = [lockstep.ranksOf(mesh), mover.devicesOf(mesh)];
  const piecesOf = (bucket: LocalArray, r: number): LocalArray[] => {
    let start = 0;
    return tensors.map(({ memory: { arrays } }) => {
      const { shape, size } = arrays[r];
      return bucket.view({ shape, strides: contiguousStrides(shape), offset: (start += size) - size });
    });
  };
  const buckets = ranks.map((_, r) => {
    const bucket = empty(devices[r], [tensors.reduce((sum, { memory }) => sum + memory.arrays[r].size, 0)], heldDType);
    piecesOf(bucket, r).forEach((piece, k) => piece.assign(tensors[k].memory.arrays[r]));
    return bucket;
  });
  const programs = ranks.map((rank, r) =>
    new Member(mesh, rank, devices[r]).allReduce(buckets[r], 'sum', partial!.axes),
  );
  const sums = lockstep.run(op, 'redistribute', mesh, ranks, programs);
  const pieces = sums.map(piecesOf);
  tensors.forEach(({ memory }, k) => {
    const { dtype } = memory.spec;
    if (dtype !== heldDType) {
      const rounded = pieces.map((own) => own[k].clone(dtype));
      return memory.settle(rounded, devices);
    }
    memory.spec = memory.spec.resolved();
    memory.arrays.forEach((array, r) => array.assign(pieces[r][k]));
  });
}

/** As `resolve` on each of these tensors, which share no memory and have pending sums. Every process buckets alike. */
export function resolveTogether(op: string, tensors: readonly Tensor[]): void {
  const open = new Map<string, { tensors: Tensor[]; bytes: number }>();
  for (const tensor of tensors) {
    const { mesh, partial, heldDType, largestShard } = tensor.spec;
    const key = `${tensor.device} ${mesh.key} ${partial!.axes.join()} ${heldDType}`;
    const bucket = open.get(key) ?? { tensors: [], bytes: 0 };
    open.set(key, bucket);
    bucket.tensors.push(tensor);
    bucket.bytes += largestShard * itemSize(heldDType);
    if (bucket.bytes < BUCKET_BYTES) continue;
    freeingTemporaries(() => resolveBucket(op, bucket.tensors));
    open.delete(key);
  }
  for (const bucket of open.values()) freeingTemporaries(() => resolveBucket(op, bucket.tensors));
}
