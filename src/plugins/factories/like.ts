/** Factories that take their shape, dtype and layout from a tensor. They never read it, so a pending sum stays pending. */
import { attr, defineComposite, type CompositeOp, type Draw, type DType, type Layout, type Tensor } from '../../kit.js';
import { drawLone } from '../elementwise/samples.js';

interface Overrides {
  readonly dtype?: DType | undefined;
  readonly layout?: Layout | undefined;
}

const attrs = { dtype: attr.dtype.optional() };
const drawAttrs = (draw: Draw): Record<string, unknown> => ({ dtype: draw.bool() ? draw.dtype() : undefined });

/** A factory's attributes for a tensor like `input`. */
export function attrsLike(input: Tensor, { dtype = input.dtype, layout }: Overrides): Record<string, unknown> {
  const own = input.layout;
  return { shape: input.shape, dtype, layout: layout ?? (own.partial ? own.withPartial(own.partial.op, []) : own) };
}

function like(factory: string): CompositeOp<Overrides, readonly ['input']> {
  return defineComposite({
    name: `${factory}Like`,
    summary: `\`${factory}\` with the shape, dtype and layout of \`input\`.`,
    inputs: ['input'],
    attrs,
    signatures: ['input'],
    compose: ([input], overrides, call) => call(factory, [], attrsLike(input, overrides)),
    samples: (draw) => ({ inputs: [draw.tensor()], attrs: drawAttrs(draw) }),
  });
}

export const zerosLike = like('zeros');
export const onesLike = like('ones');
export const emptyLike = like('empty');

export const fullLike = defineComposite({
  name: 'fullLike',
  summary: '`full` with the shape, dtype and layout of `input`.',
  inputs: ['input', 'fillValue'],
  attrs,
  signatures: ['input, fillValue'],
  compose: ([input, value], overrides, call) => call('full', [value], attrsLike(input, overrides)),
  samples(draw) {
    const input = draw.tensor();
    return { inputs: [input, drawLone(draw, input.dtype)], attrs: drawAttrs(draw) };
  },
});
