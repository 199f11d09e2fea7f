import type { Box } from '../layout/box.js';
import type { Move, Piece, Reduction, Route } from '../layout/route.js';
import { sameItems, sizeOf } from '../layout/shape.js';
import type { Spec } from '../layout/spec.js';
import type { LocalArray } from '../local/array.js';
import { empty, identityOf, scalar } from '../local/create.js';
import type { Member, Program } from './member.js';
import type { Message } from './transport.js';

/** The part `box` of an array that holds `held`. */
export function boxView(array: LocalArray, held: Box, box: Box): LocalArray {
  const offset = box.offset.reduce((sum, start, d) => sum + (start - held.offset[d]) * array.strides[d], array.offset);
  // An empty box may lie anywhere, even before the array.
  return array.view({ shape: box.shape, strides: array.strides, offset: Math.max(offset, 0) });
}

/**
 * One rank's part in a redistribution. The result is a view of `array` where that holds all that is wanted, unless an
 * `output` is given. Between meshes of different sizes a rank may have no array, or no result.
 */
export function* travel(
  member: Member,
  route: Route,
  array: LocalArray | undefined,
  output?: LocalArray,
): Program<LocalArray | undefined> {
  const reduced = route.reduction ? yield* reduce(member, route.from, route.reduction, array!) : array;
  return yield* carry(member, route.move, reduced, output);
}

export function* reduce(
  member: Member,
  from: Spec,
  { op, scatterAxes, reduceAxes, result }: Reduction,
  array: LocalArray,
): Program<LocalArray> {
  const { mesh, rank, device } = member;
  const held = from.boxOf(rank);
  let piece = boxView(array, held, result.boxOf(rank));
  if (from.size > 0 && mesh.sizeOf(scatterAxes) > 1) {
    const inputs = mesh.groupOf(rank, scatterAxes).map((peer) => boxView(array, held, result.boxOf(peer)));
    piece = empty(device, piece.shape, piece.dtype);
    yield member.request({ kind: 'reduceScatter', op, inputs, output: piece }, scatterAxes);
  }
  if (from.size > 0 && mesh.sizeOf(reduceAxes) > 1) piece = yield* member.allReduce(piece, op, reduceAxes);
  return piece.to(result.heldDType);
}

export function* carry(
  member: Member,
  move: Move,
  array: LocalArray | undefined,
  output?: LocalArray,
): Program<LocalArray | undefined> {
  const { rank, device } = member;
  const { from, to, kind, axes } = move;
  const source = array?.to(to.heldDType);
  const [held, wanted] = [from.boxOf(rank), to.boxOf(rank)];
  const outgoing = ({ peer, box }: Piece): Message => ({ peer, array: boxView(source!, held, box) });
  const incoming = ({ peer, box }: Piece): Message => ({ peer, array: boxView(output!, wanted, box) });

  if (kind === 'local' && move.newlyPartial.length === 0 && source && rank < to.mesh.size) {
    const part = sameItems(held.shape, wanted.shape) ? source : boxView(source, held, wanted);
    return output ? output.assign(part) : part;
  }
  if (rank < to.mesh.size) output ??= empty(device, wanted.shape, to.heldDType);
  if (move.newlyPartial.length > 0)
    output?.assign(scalar(device, identityOf(to.partial!.op, output.dtype), output.dtype));

  const pieces = move.receivedBy(rank);
  const own = pieces.find(({ peer }) => peer === rank);
  if (kind === 'allGather') {
    yield member.request(
      { kind, input: outgoing(own!).array, outputs: pieces.map((piece) => incoming(piece).array) },
      axes,
    );
    return output;
  }
  if (own) incoming(own).array.assign(outgoing(own).array);
  if (kind !== 'local') {
    const travels = ({ peer, box }: Piece): boolean => peer !== rank && sizeOf(box.shape) > 0;
    yield member.request(
      { kind, sends: move.sentBy(rank).filter(travels).map(outgoing), receives: pieces.filter(travels).map(incoming) },
      axes,
    );
  }
  return output;
}
