/** A small model for the tests of pipelines. */
import assert from 'node:assert/strict';
import type { Mesh, Runtime, Tensor } from '../src/index.js';
import { Dropout, Embedding, Linear, Module, Sequential, type Stage } from '../src/train/index.js';

const [VOCAB, WIDTH, LAYERS] = [5, 4, 4];

export class Layer extends Module {
  readonly up: Linear;
  readonly down: Linear;
  readonly drop: Dropout;

  constructor(sw: Runtime, dropout: number) {
    super(sw);
    [this.up, this.down, this.drop] = [new Linear(sw, WIDTH, 6), new Linear(sw, 6, WIDTH), new Dropout(sw, dropout)];
  }

  forward(x: Tensor): Tensor {
    return x.add(this.drop.forward(this.down.forward(this.drop.forward(this.up.forward(x).tanh()))));
  }
}

/** Always starts from the same weights. Its head is tied to its table. */
export class Net extends Module {
  readonly table: Embedding;
  readonly layers: Sequential;
  readonly head: Linear;

  constructor(sw: Runtime, dropout: number) {
    super(sw);
    sw.manualSeed(1);
    this.table = new Embedding(sw, VOCAB, WIDTH);
    this.layers = new Sequential(sw, ...Array.from({ length: LAYERS }, () => new Layer(sw, dropout)));
    this.head = new Linear(sw, WIDTH, VOCAB);
    this.head.weight = this.table.weight;
  }

  forward(ids: Tensor): Tensor {
    return this.head.forward(this.layers.forward(this.table.forward(ids)));
  }
}

/** `rounds` stages for each position on axis `a`. */
export function stagesOf(mesh: Mesh, rounds: number): Stage[] {
  const paths = ['table', ...Array.from({ length: LAYERS }, (_, i) => `layers.${i}`), 'head'];
  const count = mesh.shape.a * rounds;
  return Array.from({ length: count }, (_, id) => ({
    id,
    mesh: mesh.slice({ a: id % mesh.shape.a }),
    modules: paths.filter((_, i) => Math.floor((i * count) / paths.length) === id),
  }));
}

export const batchOf = (sw: Runtime, step: number) =>
  [0, 1].map((k) => sw.randint(0, VOCAB, [7, 3], { seed: 2 * step + k }));

export const lossOf = (logits: Tensor, target: Tensor) => logits.flatten(0, 1).crossEntropy(target.flatten());

export function assertClose(got: readonly number[], expected: readonly number[], tolerance = 1e-5): void {
  assert.equal(got.length, expected.length);
  got.forEach((value, i) =>
    assert(
      Math.abs(value - expected[i]) <= tolerance * (1 + Math.abs(expected[i])),
      `[${i}] is ${value}, not ${expected[i]}`,
    ),
  );
}
