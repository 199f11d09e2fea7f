/** Differentiable functions of sample tensors. A function's gradient is one too, which gives the second order for free. */
import type { SampleTensor } from '../core/draw.js';
import type { Tensor } from '../core/tensor.js';
import type { Mesh } from '../layout/mesh.js';
import { range, sizeOf } from '../layout/shape.js';
import type { Runtime } from '../runtime/runtime.js';
import { drawLayout, type Arrangement } from './arrangement.js';
import { held } from './case.js';
import { Chooser, type Random } from './choices.js';
import { place } from './place.js';

export type Form = Pick<SampleTensor, 'shape' | 'dtype'>;

export interface Mapping {
  readonly args: readonly { readonly name: string; readonly sample: SampleTensor; readonly arrangement: Arrangement }[];
  /** In words, what its gradient is. */
  readonly order: string;
  /** Returns its float results. They need to be differentiable only if `recorded`. */
  apply(leaves: readonly Tensor[], sharded: boolean, recorded: boolean, lab: Runtime): Tensor[];
}

export function noiseLike({ shape, dtype }: Form, random: Random): SampleTensor {
  return { shape, dtype, values: range(sizeOf(shape)).map(() => (random() < 0.5 ? -1 : 1) * (0.25 + random())) };
}

/** The mapping's results at its own arguments, or at other `values`. */
export function evaluate(lab: Runtime, mapping: Mapping, sharded: boolean, values?: readonly SampleTensor[]): Tensor[] {
  const leaves = mapping.args.map(({ sample, arrangement }, i) =>
    place(
      lab,
      values?.[i] ?? sample,
      sharded ? arrangement : { striding: arrangement.striding },
    ).tensor.requiresGrad_(),
  );
  return mapping.apply(leaves, sharded, false, lab);
}

/** The gradient of a mapping with these outputs, as a mapping of its arguments and of random weights on the outputs. */
export function derivativeOf(
  lab: Runtime,
  mapping: Mapping,
  outputs: readonly Form[],
  random: Random,
  mesh?: Mesh,
): Mapping {
  const count = mapping.args.length;
  const weights = outputs.map((output, k) => ({
    name: `the weights on output ${k}`,
    sample: held(lab, noiseLike(output, random)),
    arrangement: { layout: mesh && drawLayout(new Chooser([], random), mesh, output.shape, { partial: 0, cuts: 0.3 }) },
  }));
  return {
    order: 'the second derivative',
    args: [...mapping.args, ...weights],
    apply(leaves, sharded, recorded, own): Tensor[] {
      const results = mapping.apply(leaves.slice(0, count), sharded, true, own);
      const tracked = [...results.keys()].filter((k) => results[k].requiresGrad);
      const options = { gradOutputs: tracked.map((k) => leaves[count + k]), allowUnused: true, createGraph: recorded };
      return own.grad(
        tracked.map((k) => results[k]),
        leaves.slice(0, count),
        options,
      );
    },
  };
}

export function numbersOf(tensor: Tensor): number[] {
  return [...(tensor.data() as Float64Array)];
}
