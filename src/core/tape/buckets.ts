/** Does many pending sums in a few all-reduces. */
import { Member } from '../../collectives/member.js';
import { itemSize } from '../../dtype.js';
import { contiguousStrides } from '../../layout/geometry.js';
import type { LocalArray } from '../../local/array.js';
import { empty } from '../../local/create.js';
import { claim } from '../memory.js';
import type { Tensor } from '../tensor.js';

/** Past this size latency no longer matters, and packing would only cost memory. */
const BUCKET_BYTES = 2 ** 22;

function resolveBucket(op: string, tensors: readonly Tensor[]): void {
  if (tensors.length === 1) return void tensors[0].resolve(op);
  const { lockstep, device } = tensors[0].dispatcher.mover;
  const { mesh, partial, heldDType } = tensors[0].spec;
  const ranks = lockstep.ranksOf(mesh);
  const piecesOf = (bucket: LocalArray, r: number): LocalArray[] => {
    let start = 0;
    return tensors.map(({ memory: { arrays } }) => {
      const { shape, size } = arrays[r];
      return bucket.view({ shape, strides: contiguousStrides(shape), offset: (start += size) - size });
    });
  };
  const buckets = ranks.map((_, r) => {
    const bucket = empty(device, [tensors.reduce((sum, { memory }) => sum + memory.arrays[r].size, 0)], heldDType);
    piecesOf(bucket, r).forEach((piece, k) => piece.assign(tensors[k].memory.arrays[r]));
    return bucket;
  });
  const programs = ranks.map((rank, r) => new Member(mesh, rank, device).allReduce(buckets[r], 'sum', partial!.axes));
  const sums = lockstep.run(op, 'redistribute', mesh, ranks, programs);
  const pieces = sums.map(piecesOf);
  tensors.forEach(({ memory }, k) => {
    const { dtype } = (memory.spec = memory.spec.resolved());
    if (dtype === heldDType) memory.arrays.forEach((array, r) => array.assign(pieces[r][k]));
    else memory.arrays = claim(pieces.map((own) => own[k].clone(dtype)));
  });
  for (const { storage } of [...buckets, ...sums]) device.release(storage);
}

/** As `resolve` on each of these tensors, which share no memory and have pending sums. Every process buckets alike. */
export function resolveTogether(op: string, tensors: readonly Tensor[]): void {
  const open = new Map<string, { tensors: Tensor[]; bytes: number }>();
  for (const tensor of tensors) {
    const { mesh, partial, heldDType, largestShard } = tensor.spec;
    const key = `${mesh.key} ${partial!.axes.join()} ${heldDType}`;
    const bucket = open.get(key) ?? { tensors: [], bytes: 0 };
    open.set(key, bucket);
    bucket.tensors.push(tensor);
    bucket.bytes += largestShard * itemSize(heldDType);
    if (bucket.bytes < BUCKET_BYTES) continue;
    resolveBucket(op, bucket.tensors);
    open.delete(key);
  }
  for (const bucket of open.values()) resolveBucket(op, bucket.tensors);
}
