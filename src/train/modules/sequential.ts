import * as z from 'zod';
import { parseArgument } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import { within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { Module } from './module.js';

type Layer = (Module & { forward(input: Tensor): Tensor }) | ((input: Tensor) => Tensor);

const LAYER = z.custom(
  (layer) => layer instanceof Module || typeof layer === 'function',
  'Pass a Module or a function',
);

/**
 * Runs modules and plain functions in turn. Each is the field named by its index.
 * @example new Sequential(sw, new Linear(sw, 4, 8), (x) => x.relu(), new Linear(sw, 8, 2))
 */
export class Sequential extends Module {
  [index: number]: Layer;
  readonly length: number;

  constructor(sw: Runtime, ...layers: Layer[]) {
    super(sw);
    layers.forEach((layer, i) => {
      within('Sequential', () => parseArgument(`layer ${i}`, layer, LAYER));
      this[i] = layer;
    });
    this.length = layers.length;
  }

  forward(input: Tensor): Tensor {
    return Array.from<Layer>(this).reduce(
      (x: Tensor, layer) => (typeof layer === 'function' ? layer(x) : (layer.forward(x) as Tensor)),
      input,
    );
  }
}
