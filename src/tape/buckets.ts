/** Does many pending sums in a few all-reduces. */
import { Member } from '../collectives/member.js';
import { moveNamed } from '../core/fingerprints.js';
import { Tensor } from '../core/tensor.js';
import type { LocalArray } from '../device/array.js';
import { itemSize } from '../dtype.js';
import { contiguousStrides } from '../layout/geometry.js';
import { empty } from '../local/create.js';

/** Past this size latency no longer matters, and packing would only cost memory. */
const BUCKET_BYTES = 2 ** 22;

/** A rank's part of each tensor, as views of its bucket. */
function piecesOf(bucket: LocalArray, tensors: readonly Tensor[], r: number): LocalArray[] {
  if (tensors.length === 1) return [bucket];
  let start = 0;
  return tensors.map(({ locals }) => {
    const { shape, size } = locals[r];
    return bucket.view({ shape, strides: contiguousStrides(shape), offset: (start += size) - size });
  });
}

function sumBucket(op: string, tensors: readonly Tensor[]): Tensor[] {
  const { home } = tensors[0];
  const { lockstep } = home.mover;
  const { mesh, partial, heldDType } = tensors[0].spec;
  const [ranks, devices] = [lockstep.ranksOf(mesh), home.mover.devicesOf(mesh)];
  const packed = (r: number): LocalArray => {
    if (tensors.length === 1) return tensors[0].locals[r];
    const bucket = empty(devices[r], [tensors.reduce((sum, { locals }) => sum + locals[r].size, 0)], heldDType);
    piecesOf(bucket, tensors, r).forEach((piece, k) => piece.assign(tensors[k].locals[r]));
    return bucket;
  };
  const programs = ranks.map((rank, r) =>
    new Member(mesh, rank, devices[r]).allReduce(packed(r), 'sum', partial!.axes),
  );
  const sums = lockstep.run(op, 'redistribute', mesh, ranks, programs);
  const pieces = sums.map((sum, r) => piecesOf(sum, tensors, r));
  return tensors.map((terms, k) => {
    const { spec } = terms;
    const sum = Tensor.owning(
      home,
      spec.dtype === heldDType ? spec.resolved() : spec.with({ dtype: heldDType, partial: undefined }),
      pieces.map((own) => (tensors.length === 1 ? own[k] : own[k].clone())),
    );
    sum.memory.fingerprint = terms.memory.fingerprint;
    home.gradients.follow(terms, sum);
    return sum;
  });
}

/**
 * Hands `take` the sum of each of these pending tensors, unrounded, as soon as its bucket is done. Every process buckets
 * alike.
 */
export function sumTogether(op: string, tensors: readonly Tensor[], take: (terms: Tensor, sum: Tensor) => void): void {
  const finish = (bucket: readonly Tensor[]): void => {
    const { lockstep } = bucket[0].home.mover;
    const fingerprint = lockstep.fingerprints?.note(moveNamed(op), bucket) ?? 0;
    lockstep.about(fingerprint, () => sumBucket(op, bucket)).forEach((sum, k) => take(bucket[k], sum));
  };
  const open = new Map<string, { tensors: Tensor[]; bytes: number }>();
  for (const tensor of tensors) {
    const { mesh, partial, heldDType, largestShard } = tensor.spec;
    const key = `${tensor.device} ${mesh.key} ${partial!.axes.join()} ${heldDType}`;
    const bucket = open.get(key) ?? { tensors: [], bytes: 0 };
    open.set(key, bucket);
    bucket.tensors.push(tensor);
    bucket.bytes += largestShard * itemSize(heldDType);
    if (bucket.bytes < BUCKET_BYTES) continue;
    finish(bucket.tensors);
    open.delete(key);
  }
  for (const bucket of open.values()) finish(bucket.tensors);
}
