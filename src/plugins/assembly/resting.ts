import type { Cuts } from '../../kit.js';

/** Output indices up to `end`, whose data lies in one shard of an input. */
export interface Stretch {
  readonly owner: number;
  readonly end: number;
}

/**
 * The cuts of an output dim under which no data moves, if the stretches come in the order of their owners. What lies
 * between them is known to every rank.
 */
export function restingCuts(stretches: readonly Stretch[], parts: number, length: number): Cuts | undefined {
  if (stretches.some(({ owner }, i) => i > 0 && owner < stretches[i - 1].owner)) return undefined;
  const cuts = [0];
  for (let shard = 0, next = 0; shard < parts - 1; shard++) {
    while (stretches[next]?.owner === shard) next++;
    cuts.push(stretches[next - 1]?.end ?? 0);
  }
  return [...cuts, length];
}
