import { ShardwiseError, show } from '../errors.js';

/** Shard i of a dim covers `[cuts[i], cuts[i + 1])`. */
export type Cuts = readonly number[];

/**
 * `floor(i * length / parts)` for each i up to `parts`.
 *
 * The cuts for one axis are then among those for that axis and a minor one, so gathering over the minor axis gives
 * default cuts again; ceiling division lacks this property.
 */
export function defaultCuts(length: number, parts: number): number[] {
  // Split so that no product passes 2^53.
  const rest = length % parts;
  const base = (length - rest) / parts;
  const cuts: number[] = [];
  for (let i = 0; i <= parts; i++) cuts.push(i * base + Math.floor((i * rest) / parts));
  return cuts;
}

export function areDefault(cuts: Cuts): boolean {
  return cuts.length === 2 || defaultCuts(cuts[cuts.length - 1], cuts.length - 1).every((cut, i) => cut === cuts[i]);
}

/** The cuts of shards that have these lengths. */
export function cutsFromLengths(lengths: readonly number[]): number[] {
  const cuts = [0];
  for (const length of lengths) cuts.push(cuts[cuts.length - 1] + length);
  return cuts;
}

/** The length of each shard. */
export function lengthsOf(cuts: Cuts): number[] {
  return cuts.slice(1).map((end, i) => end - cuts[i]);
}

/** The cuts that remain when neighbouring shards are joined into `parts`. */
export function coarsened(cuts: Cuts, parts: number): number[] {
  const step = (cuts.length - 1) / parts;
  return cuts.filter((_, i) => i % step === 0);
}

export function checkCuts(cuts: unknown, parts: number): Cuts {
  const valid =
    Array.isArray(cuts) &&
    cuts.length === parts + 1 &&
    cuts[0] === 0 &&
    Array.from(cuts).every((cut, i) => Number.isSafeInteger(cut) && (i === 0 || cut >= cuts[i - 1]));
  if (valid) return cuts as Cuts;
  throw new ShardwiseError(
    'LAYOUT',
    `cuts is ${show(cuts)}, but the dim has ${parts} shard(s). Pass ${parts + 1} whole numbers that start at 0, ` +
      "never fall, and end at the dim's length.",
  );
}
