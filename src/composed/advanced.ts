/** NumPy's rules for indices among which are tensors, lists or masks: they come down to a view, and tuples into it. */
import { markedWithData } from '../core/marks.js';
import { parseData, type TensorData } from '../core/nested.js';
import type { Operand } from '../core/op.js';
import { Tensor } from '../core/tensor.js';
import type { DType } from '../dtype.js';
import { ShardwiseError } from '../errors.js';
import { range } from '../layout/shape.js';
import { Spec } from '../layout/spec.js';
import { wrapIndex } from '../plugins/views/select.js';
import { checkIndexDType, type Block } from '../plugins/indexing/addressing.js';
import { checkMaskShape, indicesOfMask } from '../plugins/indexing/nonzero.js';
import { dimsLeft, isInteger } from '../plugins/indexing/picks.js';

/** An index tensor, a mask or an integer, and the first dim of the view that it indexes. */
interface Picker {
  readonly index: Tensor | number;
  readonly dim: number;
}

export interface Advanced {
  /** What the basic indices pick. The dims that the others index are whole in it. */
  readonly view: Tensor;
  readonly pickers: readonly Picker[];
  /** Where their broadcast dims lie in the result. */
  readonly at: number;
}

export function isList(value: unknown): value is TensorData {
  return Array.isArray(value) || ArrayBuffer.isView(value);
}

export function isAdvanced(item: unknown): boolean {
  return typeof item === 'object' ? item instanceof Tensor || isList(item) : typeof item === 'boolean';
}

/** A standalone tensor in the runtime of `model`. */
export function tensorBeside({ home }: Tensor, data: TensorData, dtype?: DType): Tensor {
  const array = parseData(home.device.host, data, { dtype });
  return markedWithData(Tensor.owning(home, Spec.of(array.shape, array.dtype), [array]), 'get', array);
}

/** A list of numbers is an index, and one of booleans a mask. */
function indexFrom(model: Tensor, item: unknown): Tensor {
  if (item instanceof Tensor) return item;
  if (isList(item) && !Array.isArray(item)) return tensorBeside(model, item);
  const given = tensorBeside(model, item as TensorData, 'float64');
  const leaves = [item].flat(given.ndim);
  if (leaves.every(isInteger)) return tensorBeside(model, item as TensorData, 'int64');
  if (leaves.every((leaf) => typeof leaf === 'boolean')) return tensorBeside(model, item as TensorData, 'bool');
  throw new ShardwiseError(
    'DTYPE',
    'a list among the indices has fractions, or mixes kinds. Give it only integers, or only booleans.',
  );
}

export function isMask(item: unknown): item is Tensor {
  return item instanceof Tensor && item.dtype === 'bool';
}

/** Checks every index that can be checked without communication. */
export function advancedIn(input: Tensor, given: readonly unknown[]): Advanced {
  const { shape } = input;
  const items = Array.from(given, (item) => (isAdvanced(item) ? indexFrom(input, item) : item));
  const widths = items.map((item) => (isMask(item) ? item.ndim : item === null || item === '...' ? 0 : 1));
  const left = dimsLeft(
    shape,
    items,
    widths.reduce((a, b) => a + b, 0),
  );

  const [basic, pickers, turns]: [unknown[], Picker[], number[]] = [[], [], []];
  let [source, dim] = [0, 0];
  items.forEach((item, turn) => {
    const width = item === '...' ? left : widths[turn];
    if (item instanceof Tensor || isInteger(item)) {
      if (item instanceof Tensor && !isMask(item)) checkIndexDType((item as Tensor).spec, 'an index');
      if (isMask(item) && width > 0) checkMaskShape(item, shape, source);
      const index = item instanceof Tensor ? item : wrapIndex(Number(item), shape, source);
      // A 0-d mask indexes a new axis.
      pickers.push({ index: width === 0 ? (item as Tensor).unsqueeze(0) : index, dim });
      basic.push(...(width === 0 ? [null] : range(width).map(() => ':')));
      turns.push(turn);
    } else basic.push(item);
    source += width;
    dim += item === '...' ? width : Math.max(width, 1);
  });

  const whole = basic.every((item) => item === ':' || item === '...');
  const view = whole ? input : input.home.call('subscript', [input], { items: basic });
  const adjacent = turns.at(-1)! - turns[0] === turns.length - 1;
  return { view, pickers, at: adjacent ? pickers[0].dim : 0 };
}

/** The inputs and attributes of `takeTuples`. Collective if a mask is sharded. */
export function tuplesOf({ pickers, at }: Advanced): Block & { indices: Operand[] } {
  const columns = pickers.map(({ index }): Operand[] => (isMask(index) ? indicesOfMask(index) : [index]));
  return { indices: columns.flat(), dims: columns.flatMap((own, i) => own.map((_, k) => pickers[i].dim + k)), at };
}
