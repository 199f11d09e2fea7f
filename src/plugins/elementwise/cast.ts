/** Changes of dtype and device. */
import {
  attr,
  copyToDevice,
  defineComposite,
  defineOp,
  deviceAttr,
  elementwiseRule,
  ShardwiseError,
  type Tensor,
} from '../../kit.js';

// Not linear, since rounding or wrapping the terms of a pending sum is not rounding or wrapping the sum.
export const cast = defineOp({
  name: 'cast',
  hidden: true,
  inputs: ['input'],
  attrs: { dtype: attr.dtype },
  strided: true,
  infer_layout: (inputs, attrs) => elementwiseRule(inputs, attrs),
  kernel: ([input], _attrs, site) => site.empty().assign(input),
  saves: [],
  vjp: (grad) => [grad],
  samples: (draw) => ({ inputs: [draw.tensor()], attrs: { dtype: draw.dtype() } }),
});

export const to = defineComposite({
  name: 'to',
  summary:
    '`input` in another `dtype` or on another `device`. If nothing changes it is returned itself, unless `copy` is set.',
  inputs: ['input'],
  attrs: { dtype: attr.dtype.optional(), device: deviceAttr.optional(), copy: attr.bool.default(false) },
  signatures: ['input, dtype'],
  compose([input], { dtype: wanted, device, copy, layout }, call) {
    if (!wanted && !device)
      throw new ShardwiseError('INVALID_ARGUMENT', "dtype is missing. Pass one, or a device as in { device: 'cuda' }.");
    const { dtype: own, spec } = input;
    const dtype = wanted ?? own;
    const cast = (tensor: Tensor): Tensor => call('cast', [tensor], { dtype, layout });
    if (!device || device === input.device) return dtype === own && !copy && !spec.scalar ? input : cast(input);
    return copyToDevice(dtype === own && !spec.scalar ? input : cast(input), device);
  },
  samples: (draw) => ({ inputs: [draw.tensor()], attrs: { dtype: draw.dtype(), copy: draw.bool() } }),
});

export const typeAs = defineComposite({
  name: 'typeAs',
  summary: '`input` in the dtype of `other`.',
  inputs: ['input', 'other'],
  compose: ([input, { dtype }], { layout }, call) => call('to', [input], { dtype, layout }),
  samples: (draw) => ({ inputs: [draw.tensor(), draw.tensor()] }),
});
