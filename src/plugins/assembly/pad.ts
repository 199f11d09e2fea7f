import {
  attr,
  defineOp,
  range,
  ShardwiseError,
  show,
  type Call,
  type Draw,
  type Sample,
  type Shape,
  type Tensor,
} from '../../kit.js';
import { requireLone } from '../elementwise/dtypes.js';
import { inRange } from '../elementwise/guards.js';
import { unsliced } from '../views/unslice.js';
import { runsIn, sourceOf, type DimMap, type Run } from './dim-map.js';
import { remapping, type DimMaps } from './remap.js';

const MODES = ['constant', 'reflect', 'replicate', 'circular'] as const;

type Mode = (typeof MODES)[number];

interface Padding {
  readonly pad: number[];
  readonly mode: Mode;
}

/** A dim's map, or what is wrong with its padding. */
function padded(mode: Mode, size: number, left: number, right: number): DimMap | string {
  const length = left + size + right;
  // As in PyTorch, `constant` and `circular` crop first, and the other modes last.
  const [first, last] = [Math.max(-left, 0), size - Math.max(-right, 0)];
  const widest = Math.max(left, right);
  if (length < 0 || (last < first && (mode === 'constant' || mode === 'circular'))) return 'Crop at most that much';
  if (mode === 'reflect' && widest > 0 && widest >= size) return 'Reflect less than that on each side';
  if (mode === 'replicate' && widest > 0 && size === 0) return 'It has no edge to replicate';
  if (mode === 'circular' && widest > last - first) return 'Wrap around at most once';
  const [before, after, step] = {
    constant: [undefined, undefined, 0] as const,
    reflect: [left, size - 2, -1] as const,
    replicate: [0, size - 1, 0] as const,
    circular: [last - left, first, 1] as const,
  }[mode];
  const runs: Run[] = [
    { at: 0, length: left, from: before, step },
    { at: left, length: size, from: 0, step: 1 },
    { at: left + size, length: right, from: after, step },
  ];
  return { length, runs, shift: left };
}

function mapsOf(shape: Shape, { pad, mode }: Padding): DimMaps {
  if (pad.length % 2 !== 0 || pad.length > 2 * shape.length) {
    throw new ShardwiseError(
      'SHAPE',
      `pad is ${show(pad)}, and input has ${shape.length} dims. Give two widths for each dim to pad, the last dim first.`,
    );
  }
  return shape.map((size, d) => {
    const at = 2 * (shape.length - 1 - d);
    if (!pad[at] && !pad[at + 1]) return undefined;
    const map = padded(mode, size, pad[at], pad[at + 1]);
    if (typeof map !== 'string') return map;
    throw new ShardwiseError('SHAPE', `pad is ${show(pad)}, but dim ${d} has length ${size}. ${map}.`);
  });
}

/** Adds what each run of one dim received back to the indices that it read. */
function unpadded(call: Call, grad: Tensor, input: Tensor, d: number, map: DimMap): Tensor {
  return runsIn(map, 0, map.length)
    .map((run) => {
      const part = grad.narrow(d, run.at, run.length);
      const read = run.step === 0 ? part.sum(d, true) : run.step < 0 ? part.flip(d) : part;
      return unsliced(call, [read], input, d, [sourceOf(run).start]);
    })
    .reduce((sum, term) => sum.add(term));
}

function padSamples(draw: Draw): Sample {
  const mode = draw.pick(MODES);
  const input = draw.tensor({ shape: { minDims: 1, minLength: mode === 'constant' ? 0 : 2 } });
  const width = (length: number): number =>
    draw.int(-(length >> 1), mode === 'reflect' ? length - 1 : length + draw.pick([0, 0, 1]));
  const pad = range(draw.int(1, input.shape.length)).flatMap((i) => range(2).map(() => width(input.shape.at(-1 - i)!)));
  const value =
    mode === 'constant' ? draw.pick([null, 3, 0, 1.5, draw.tensor({ shape: [], dtype: input.dtype })]) : null;
  return { inputs: [input, value], attrs: { pad, mode } };
}

const remapped = remapping<Padding, readonly ['input', 'value?']>(mapsOf);

export const pad = defineOp({
  name: 'pad',
  summary: 'A copy widened by `pad`: two widths per dim, the last dim first. A negative width crops.',
  inputs: ['input', 'value?'],
  attrs: { pad: attr.ints, mode: attr.oneOf(...MODES).default('constant') },
  signatures: ['input, pad, mode, value'],
  ...remapped,
  linear: ([, value]) => [value?.scalar === 'zero' ? [0] : [0, 1]],
  roundsNothing: true,

  infer_layout([input, value], attrs) {
    requireLone('value', value);
    if (attrs.mode !== 'constant' && value && value.scalar !== 'zero')
      throw new ShardwiseError(
        'INVALID_ARGUMENT',
        `value is given, but mode ${show(attrs.mode)} uses none. Leave it out.`,
      );
    return remapped.infer_layout([input, value], attrs);
  },

  checks: ([input, value]) => (value && inRange.applies(value, input.dtype, []) ? [1] : []),
  check: ([, value], _attrs, site) => inRange.fault('value', value!, site.plan.inputs[0].dtype, site, 1),

  vjp(grad, [input], attrs, { call }) {
    if (grad.numel() === 0) return [];
    const maps = mapsOf(input.shape, attrs);
    if (attrs.mode !== 'constant')
      return [maps.reduce((rest, map, d) => (map ? unpadded(call, rest, input, d, map) : rest), grad)];
    const inner = grad.pad(attrs.pad.map((width) => -width));
    const inside = (): Tensor => call('onesLike', [inner], { dtype: 'bool' }).pad(attrs.pad);
    return [inner, (): Tensor => call('where', [inside(), 0, grad]).sum()];
  },

  samples: padSamples,
});
