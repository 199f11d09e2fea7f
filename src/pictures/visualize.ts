import { Tensor } from '../core/tensor.js';
import { ShardwiseError, show } from '../errors.js';
import { Spec } from '../layout/spec.js';
import { pictureOf } from './picture.js';
import { drawSvg } from './svg.js';
import { drawText } from './text.js';

export function visualize(tensor: unknown, format: unknown = 'text'): string {
  if (!(tensor instanceof Tensor))
    throw new ShardwiseError('INVALID_ARGUMENT', `the argument is ${show(tensor)}. Pass a tensor.`);
  if (format !== 'text' && format !== 'svg')
    throw new ShardwiseError('INVALID_ARGUMENT', `format is ${show(format)}. Use 'text' or 'svg'.`);
  const picture = pictureOf(Spec.of(tensor.shape, tensor.dtype, tensor.layout));
  return format === 'svg' ? drawSvg(picture) : drawText(picture);
}
