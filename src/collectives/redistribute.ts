import { LocalArray } from '../device/array.js';
import type { Box } from '../layout/box.js';
import type { Move, Piece, Route } from '../layout/route.js';
import { sameItems } from '../layout/shape.js';
import { empty, identityOf, scalar } from '../local/create.js';
import type { Member, Program } from './member.js';

/** The part `box` of an array that holds `held`. */
export function boxView(array: LocalArray, held: Box, box: Box): LocalArray {
  const { storage, dtype, strides } = array;
  let { offset } = array;
  for (let d = 0; d < strides.length; d++) offset += (box.offset[d] - held.offset[d]) * strides[d];
  // An empty box may lie anywhere, even before the array.
  return new LocalArray(storage, dtype, box.shape, strides, Math.max(offset, 0));
}

/**
 * One rank's part in a redistribution. The result is a view of `array` where that holds all that is wanted, unless an
 * `output` is given. Between meshes a rank may have no array, or no result.
 */
export function travel(
  member: Member,
  route: Route,
  array: LocalArray | undefined,
  output?: LocalArray,
): Program<LocalArray | undefined> {
  return route.reduction ? reduceAndCarry(member, route, array!, output) : carry(member, route.move, array, output);
}

function* reduceAndCarry(
  member: Member,
  { from, reduction, move }: Route,
  array: LocalArray,
  output: LocalArray | undefined,
): Program<LocalArray | undefined> {
  const { mesh, rank, device } = member;
  const { op, scatterAxes, reduceAxes, result } = reduction!;
  const held = from.boxOf(rank);
  let piece = boxView(array, held, move.errandOf(rank).held);
  if (from.size > 0 && mesh.sizeOf(scatterAxes) > 1) {
    const inputs = mesh.groupOf(rank, scatterAxes).map((peer) => boxView(array, held, result.boxOf(peer)));
    piece = empty(device, piece.shape, piece.dtype);
    yield member.request({ kind: 'reduceScatter', op, inputs, output: piece }, scatterAxes);
  }
  if (from.size > 0 && mesh.sizeOf(reduceAxes) > 1) {
    const input = piece;
    piece = empty(device, piece.shape, piece.dtype);
    yield member.request({ kind: 'allReduce', op, input, output: piece }, reduceAxes);
  }
  return yield* carry(member, move, piece.to(result.heldDType), output);
}

export function* carry(
  member: Member,
  move: Move,
  array: LocalArray | undefined,
  output?: LocalArray,
): Program<LocalArray | undefined> {
  const { rank, device } = member;
  const { to, kind, axes } = move;
  const { held, wanted, isTarget, own, sends, receives } = move.errandOf(rank);
  const source = array?.to(to.heldDType);

  if (kind === 'local' && move.newlyPartial.length === 0 && source && isTarget) {
    const part = sameItems(held.shape, wanted.shape) ? source : boxView(source, held, wanted);
    return output ? output.assign(part) : part;
  }
  if (isTarget) output ??= empty(device, wanted.shape, to.heldDType);
  if (move.newlyPartial.length > 0)
    output?.assign(scalar(device, identityOf(to.partial!.op, output.dtype), output.dtype));

  const outgoing = ({ box }: Piece): LocalArray => boxView(source!, held, box);
  const incoming = ({ box }: Piece): LocalArray => boxView(output!, wanted, box);
  if (kind === 'allGather') {
    yield member.request({ kind, input: outgoing(own!), outputs: receives.map(incoming) }, axes);
    return output;
  }
  if (own) incoming(own).assign(outgoing(own));
  if (kind !== 'local') {
    const messages = {
      kind,
      sends: sends.map((piece) => ({ peer: piece.peer, array: outgoing(piece) })),
      receives: receives.map((piece) => ({ peer: piece.peer, array: incoming(piece) })),
    };
    // The axes are the source's, which a mesh that joins two others does not have.
    yield member.mesh.key === move.from.mesh.key
      ? member.request(messages, axes)
      : { ...member.request(messages, []), axes };
  }
  return output;
}
