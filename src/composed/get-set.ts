/** `x.get` and `x.set`. They are methods and not ops, since their indices mix tensors with attributes. */
import type { TensorData } from '../core/nested.js';
import { Tensor } from '../core/tensor.js';
import type { Scalar } from '../dtype.js';
import { attribute, checkListLength, ShardwiseError, show } from '../errors.js';
import { range } from '../layout/shape.js';
import { advancedIn, isAdvanced, isList, isMask, tensorBeside, tuplesOf, type Advanced } from './advanced.js';
import { picksOf, type BasicIndex } from '../plugins/indexing/picks.js';
import { checkFit } from '../plugins/indexing/tuples.js';

type IndexList = readonly (number | bigint | boolean | IndexList)[];

/** One index of `get` or `set`: a basic one, or a tensor or list of integers, or a mask. */
export type Index = BasicIndex | Tensor | IndexList | Int32Array | BigInt64Array | boolean;

declare module '../core/tensor.js' {
  interface Tensor {
    /**
     * NumPy's `x[...]`. Integers, ranges, `'...'` and `null` give a view; a tensor, list or mask gives a copy.
     * @example x.get(0, '2:6', ':', 3)
     */
    get(...indices: Index[]): Tensor;
    /**
     * NumPy's `x[...] = value`. The value is broadcast and cast. Returns this tensor.
     * @example x.set([':', [0, 2]], 0)
     */
    set(indices: readonly Index[] | Exclude<Index, IndexList>, value: Tensor | TensorData): this;
  }
}

/** The mask, if that is all that picks from the view. */
function onlyMask({ pickers }: Advanced): Tensor | undefined {
  return pickers.length === 1 && isMask(pickers[0].index) ? pickers[0].index : undefined;
}

function getAdvanced(input: Tensor, items: readonly unknown[]): Tensor {
  const advanced = advancedIn(input, items);
  const [{ view }, mask] = [advanced, onlyMask(advanced)];
  if (mask?.ndim === view.ndim) return view.maskedSelect(mask);
  const { indices, dims, at } = tuplesOf(advanced);
  return view.home.call('takeTuples', [view, ...indices], { dims, at });
}

/** As in NumPy, a value may have more dims than its place, if those in front have length 1. */
function trimmed(value: Tensor, ndim: number): Tensor {
  const extra = value.shape.slice(0, Math.max(value.ndim - ndim, 0));
  return extra.length > 0 && extra.every((length) => length === 1) ? value.squeeze(range(extra.length)) : value;
}

/** Integers keep their dims in the destination, which is therefore a true view on every layout. */
function setBasic(input: Tensor, items: readonly unknown[], value: Tensor | Scalar): void {
  const place = input.home.call('subscript', [input], { items, keepdim: true });
  if (!(value instanceof Tensor)) return void place.fill_(value);
  const { shape, isDropped } = picksOf(input.shape, items, false);
  const source = trimmed(value, shape.length);
  checkFit(source.shape, shape, 'value');
  const kept = range(isDropped.length).filter((k) => !isDropped[k]);
  const aligned = isDropped.slice(kept.at(-source.ndim)).map((dropped) => (dropped ? null : ':'));
  place.copy_(source.ndim > 0 && aligned.includes(null) ? source.get(...aligned) : source);
}

function setAdvanced(input: Tensor, items: readonly unknown[], value: Tensor | Scalar): void {
  const advanced = advancedIn(input, items);
  const [{ view, pickers }, mask] = [advanced, onlyMask(advanced)];
  if (mask && !(value instanceof Tensor)) {
    const after = range(view.ndim - pickers[0].dim - mask.ndim).map(() => null);
    return void view.maskedFill_(mask.get('...', ...after), value);
  }
  const { indices, dims, at } = tuplesOf(advanced);
  const ndim =
    view.ndim - dims.length + Math.max(...indices.map((index) => (index instanceof Tensor ? index.ndim : 0)));
  const values = value instanceof Tensor ? trimmed(value, ndim) : value;
  view.home.call('putTuples_', [view, values, ...indices], { dims, at, distinct: mask !== undefined });
}

function valueFor(input: Tensor, value: unknown): Tensor | Scalar {
  if (isList(value)) return tensorBeside(input, value, input.dtype);
  if (value instanceof Tensor || ['number', 'bigint', 'boolean'].includes(typeof value))
    return value as Tensor | Scalar;
  throw new ShardwiseError('INVALID_ARGUMENT', `value is ${show(value)}. Pass a tensor, a number or a list.`);
}

function get(this: Tensor, ...items: Index[]): Tensor {
  try {
    if (items.some(isAdvanced)) return getAdvanced(this, items);
    return this.home.call('subscript', [this], { items });
  } catch (error) {
    throw attribute(error, 'get');
  }
}

function set(this: Tensor, indices: unknown, value: unknown, ...rest: unknown[]): Tensor {
  try {
    if (rest.length > 0) {
      throw new ShardwiseError(
        'INVALID_ARGUMENT',
        `there are ${2 + rest.length} arguments. Pass the indices in one list, as in x.set([0, ':'], value).`,
      );
    }
    const items: readonly unknown[] = Array.isArray(indices) ? checkListLength('indices', indices) : [indices];
    (items.some(isAdvanced) ? setAdvanced : setBasic)(this, items, valueFor(this, value));
    return this;
  } catch (error) {
    throw attribute(error, 'set');
  }
}

/** Gives tensors `get` and `set`. */
export function installIndexing(): void {
  for (const [name, value] of Object.entries({ get, set }))
    Object.defineProperty(Tensor.prototype, name, { value, writable: true, configurable: true });
}
