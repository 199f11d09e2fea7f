/** Losses, optimizers and clipping on meshes. */
import assert from 'node:assert/strict';
import type { Layout, Runtime, Tensor } from '../../src/index.js';
import { AdamW, clipGradNorm } from '../../src/train/index.js';
import { assertRefuses, count, meshesOf, trafficOf, type Suite } from './suite.js';

/** A [3, 4] leaf whose gradient has the sum of squares `12 * value ** 2`. */
function withGradient(sw: Runtime, value: number, layout?: Layout): Tensor {
  const parameter = sw.ones([3, 4], { layout, requiresGrad: true });
  parameter.grad = sw.full([3, 4], value, { dtype: 'float32', layout });
  return parameter;
}

export default {
  'cross entropy leaves sharded classes where they are'(sw) {
    for (const mesh of meshesOf(sw).filter(({ size }) => size > 1)) {
      const logits = sw.zeros([3, 1001], { layout: mesh.layout(null, mesh.axes), requiresGrad: true });
      const { result, collectives } = sw.trace(() => {
        const loss = sw.crossEntropy(logits, sw.tensor([0, 1000, -100], { dtype: 'int64' }), { labelSmoothing: 0.1 });
        loss.backward();
        return loss;
      });
      assert.deepEqual(
        collectives.map(({ kind }) => kind),
        count(4).map(() => 'allReduce'),
      );
      assert(collectives.every(({ bytes }) => bytes < 3 * 1001));
      assert(Math.abs(Number(result.item()) - Math.log(1001)) < 1e-6);
    }
  },

  'every rank throws about the first bad target'(sw) {
    for (const mesh of meshesOf(sw)) {
      const layout = mesh.layout(mesh.axes);
      const target = sw.tensor([0, -100, 2, 3, -1], { dtype: 'int64', layout });
      assertRefuses(() => sw.crossEntropy(sw.zeros([5, 3], { layout }), target), 'OUT_OF_RANGE', /target\[3\] is 3,/);
    }
  },

  'clipping counts a replica once, in one all-reduce per set of axes'(sw) {
    for (const mesh of meshesOf(sw).filter(({ size }) => size > 1)) {
      const layouts = [undefined, mesh.layout(), mesh.layout('a'), mesh.layout(null, 'a'), mesh.layout(mesh.axes)];
      const parameters = count(15).map((i) => withGradient(sw, i, layouts[i % 5]));
      const norm = Math.sqrt(12 * count(15).reduce((sum, i) => sum + i * i));
      const traffic = trafficOf(sw, () => assert.equal(clipGradNorm(parameters, 2).item(), Math.fround(norm)));
      assert.deepEqual(traffic, [...new Set(['allReduce a', `allReduce ${mesh.axes.join(' ')}`])]);
      parameters.forEach(({ grad }, i) => assert(Math.abs(Number(grad!.data()[11]) - (2 * i) / norm) < 1e-6));
    }
  },

  'the norm spans sub-meshes, whose parameters one optimizer updates'(sw) {
    for (const mesh of meshesOf(sw).filter(({ axes }) => axes.length > 1)) {
      const parameters = [3, 4].map((value, a) => withGradient(sw, value, mesh.slice({ a }).layout('b')));
      assert.equal(clipGradNorm(parameters, 1).item(), Math.fround(Math.sqrt(300)));
      new AdamW(parameters, { lr: 0.25, weightDecay: 1 }).step();
      for (const parameter of parameters) assert(Math.abs(Number(parameter.data()[11]) - 0.5) < 1e-6);
    }
  },

  'a step moves no data, and state from another layout continues with the same bits'(sw) {
    for (const mesh of meshesOf(sw)) {
      const [first, second] = [mesh.layout(mesh.axes), mesh.layout(null, 'a')].map((layout) => {
        const parameter = sw.linspace(-1, 2, 12).reshape(3, 4).redistribute(layout).requiresGrad_();
        const optimizer = new AdamW([['w', parameter]], { lr: 0.1 });
        const step = () => {
          parameter.grad = parameter.detach().cos();
          assert.deepEqual(
            trafficOf(sw, () => optimizer.step()),
            [],
          );
        };
        return { parameter, optimizer, step };
      });
      first.step();
      sw.noGrad(() => second.parameter.copy_(first.parameter));
      second.optimizer.loadStateDict(first.optimizer.stateDict());
      for (const { step } of [first, second]) step();
      assert.deepEqual(second.parameter.data(), first.parameter.data());
      assert.equal(
        String((second.optimizer.stateDict()['w.expAvg'] as Tensor).layout),
        String(second.parameter.layout),
      );
    }
  },
} satisfies Suite;
