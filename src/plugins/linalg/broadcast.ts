import { ShardwiseError, show, type Factor, type Shape } from '../../kit.js';

/** Refuses an operand, such as a bias or a mask, that does not broadcast to a shape which the other operands fix. */
export function checkBroadcastsTo(name: string, own: Shape, shape: Shape): void {
  const added = shape.length - own.length;
  if (added >= 0 && own.every((length, d) => length === 1 || length === shape[d + added])) return;
  throw new ShardwiseError('SHAPE', `${name} has shape ${show(own)}. Give it one that broadcasts to ${show(shape)}.`);
}

/** The factors of an operand that broadcasts to `shape`, whose dims have `factors`. A stretched dim has none. */
export function broadcastFactors(own: Shape, shape: Shape, factors: readonly Factor[]): (Factor | null)[] {
  const added = shape.length - own.length;
  return own.map((length, d) => (length === shape[d + added] ? factors[d + added] : null));
}
