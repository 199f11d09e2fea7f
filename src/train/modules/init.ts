import type { Tensor } from '../../core/tensor.js';

export function constant_(tensor: Tensor, value: number): Tensor {
  return tensor.dispatcher.tape.with(false, () => tensor.fill_(value));
}

export function uniform_(tensor: Tensor, a: number = 0, b: number = 1): Tensor {
  return tensor.dispatcher.tape.with(false, () => tensor.uniform_(a, b));
}

export function normal_(tensor: Tensor, mean: number = 0, std: number = 1): Tensor {
  return tensor.dispatcher.tape.with(false, () => tensor.normal_(mean, std));
}
