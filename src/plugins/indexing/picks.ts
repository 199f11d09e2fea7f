/** Basic indexing: what integers, ranges, an ellipsis and new axes pick from a shape. */
import { isPlainObject, ShardwiseError, show, type Shape } from '../../kit.js';
import { wrapIndex } from '../views/select.js';
import { spanOf, type Span } from '../views/span.js';

/** The indices from `start` up to `end`, with the bounds of a Python slice. */
export interface IndexRange {
  readonly start?: number | null | undefined;
  readonly end?: number | null | undefined;
  readonly step?: number | null | undefined;
}

/** An index that gives a view: an integer, a range such as `'2:6'` or `'::2'`, `'...'`, or `null` for a new axis. */
export type BasicIndex = number | bigint | `${string}:${string}` | IndexRange | '...' | null;

export interface Picks {
  /** One per dim of the input. An integer spans one index. */
  readonly spans: readonly Span[];
  /** Per dim of the result, its dim of the input, or null for a new axis. */
  readonly sources: readonly (number | null)[];
  /** The dims of the input that an integer removes. */
  readonly dropped: readonly number[];
  readonly shape: Shape;
  /** Per dim of the result and per dropped dim, in their order, whether it is dropped. */
  readonly isDropped: readonly boolean[];
}

const RANGE = /^\s*(-?\d+)?\s*:\s*(-?\d+)?\s*(?::\s*(-?\d+)?\s*)?$/;

export function isInteger(item: unknown): item is number | bigint {
  return typeof item === 'bigint' || Number.isInteger(item);
}

function rangeOf(item: unknown): IndexRange {
  const match = typeof item === 'string' && RANGE.exec(item);
  if (match) {
    const [start, end, step] = match.slice(1).map((text) => (text === undefined ? null : Number(text)));
    return { start, end, step };
  }
  const isBound = ([key, value]: [string, unknown]): boolean =>
    ['start', 'end', 'step'].includes(key) && Number.isInteger(value ?? 0);
  if (isPlainObject(item) && Object.entries(item).every(isBound)) return item;
  throw new ShardwiseError(
    'INVALID_ARGUMENT',
    `an index is ${show(item)}. Pass an integer, a range such as '2:6' or { start, end, step } in whole numbers, '...', null, a list or a tensor.`,
  );
}

function spanIn(shape: Shape, dim: number, item: unknown): Span {
  if (isInteger(item)) return { dim, start: wrapIndex(Number(item), shape, dim), length: 1, step: 1 };
  const { start, end, step } = rangeOf(item);
  if ((step ?? 1) >= 1) return spanOf(shape, { dim, start, end, step: Math.min(step ?? 1, Number.MAX_SAFE_INTEGER) });
  throw new ShardwiseError(
    'INVALID_ARGUMENT',
    `the range ${show(item)} has step ${step}. Use 1 or more; flip reverses a dim.`,
  );
}

/** How many dims an ellipsis stands for, or are left at the end, when the other items index `used` dims. */
export function dimsLeft(shape: Shape, items: readonly unknown[], used: number): number {
  if (items.indexOf('...') !== items.lastIndexOf('...'))
    throw new ShardwiseError('INVALID_ARGUMENT', "'...' appears more than once. Write ':' for each of the other dims.");
  if (used <= shape.length) return shape.length - used;
  throw new ShardwiseError(
    'SHAPE',
    `the indices name ${used} dims, but the shape is ${show(shape)}. Name ${shape.length} at most.`,
  );
}

/** With `keepdim`, an integer is a range of one index. */
export function picksOf(shape: Shape, items: readonly unknown[], keepdim: boolean): Picks {
  const left = dimsLeft(shape, items, items.filter((item) => item !== null && item !== '...').length);
  const spelled = (items.includes('...') ? [...items] : [...items, '...']).flatMap((item) =>
    item === '...' ? Array<unknown>(left).fill({}) : [item],
  );
  const [spans, sources, dropped]: [Span[], (number | null)[], number[]] = [[], [], []];
  for (const item of spelled) {
    if (isInteger(item) && !keepdim) dropped.push(spans.length);
    else sources.push(item === null ? null : spans.length);
    if (item !== null) spans.push(spanIn(shape, spans.length, item));
  }
  const lengths = sources.map((d) => (d === null ? 1 : spans[d].length));
  return { spans, sources, dropped, shape: lengths, isDropped: spelled.map((item) => isInteger(item) && !keepdim) };
}
