/** How costs grow with the elements and with the ranks. */
import assert from 'node:assert/strict';
import { createRuntime, EmbeddedTransport, TOKENS, type Device, type Runtime, type Tensor } from 'shardwise';
import { secondsPerCall } from '../timing.js';
import { figure, timed, type Figure, type Timed } from '../workload.js';

/** 64 MiB of float32. */
const [ROWS, WIDTH] = [16384, 1024];

/** On ones, the sum of each result is in proportion to the rows. */
const LINEAR: Record<string, (x: Tensor) => Tensor> = {
  add: (x) => x.add(x),
  sum: (x) => x.sum(1),
  softmax: (x) => x.softmax(-1),
  cumsum: (x) => x.cumsum(1),
  dropout: (x) => x.dropout(0.5),
  redistribute: (x) => x.redistribute(x.layout.mesh.layout(null, 'p')),
};

/**
 * The greatest ratio, over the linear ops on 4 embedded ranks, between a cost at ten times the rows and at one. Ten
 * small inputs take turns, so that no more of them stays in a cache than of the large one.
 */
function growth(cost: (sw: Runtime, device: Device, call: () => void) => number): Figure {
  return figure('times', () => {
    let device!: Device;
    const sw = createRuntime({ threads: 1, configure: (container) => void (device = container.get(TOKENS.device)) });
    const ones = (rows: number): Tensor => sw.ones([rows, WIDTH], { layout: sw.mesh({ p: 4 }).layout('p') });
    const [small, large] = [Array.from({ length: 10 }, () => ones(ROWS)), [ones(10 * ROWS)]];
    const ratios = Object.entries(LINEAR).map(([name, op]) => {
      const [once, tenfold] = [small, large].map(([x]) => Number(op(x).sum().item()));
      assert(Math.abs(tenfold / once - 10) < 0.05, `${name} gave sums of ${once} and ${tenfold}`);
      const [less, more] = [small, large].map(
        (inputs) => cost(sw, device, () => inputs.forEach((x) => op(x).dispose())) / inputs.length,
      );
      return more / less;
    });
    return Math.max(...ratios);
  });
}

function bytesAllocated(device: Device, call: () => void): number {
  // Each rank has a device of its own, of this class.
  const devices = Object.getPrototypeOf(device) as Device;
  const { allocate } = devices;
  let total = 0;
  devices.allocate = function (bytes): ReturnType<Device['allocate']> {
    total += bytes;
    return allocate.call(this, bytes);
  };
  call();
  devices.allocate = allocate;
  return total;
}

/** Stands for one process of a large job. Nothing arrives, so only the planning and the packing are real. */
class LoneRank extends EmbeddedTransport {
  override ranksOf(): readonly number[] {
    return [0];
  }

  override exchange(): number {
    return 0;
  }
}

/** One rank's first call on 4,096 ranks, with a new shape each time. */
function planning(call: (x: Tensor) => Tensor, localShape: number[]): Timed {
  return timed(
    () => {
      const sw = createRuntime({
        configure: (container) => container.rebind(TOKENS.transport).toConstantValue(new LoneRank()),
      });
      const layout = sw.mesh({ a: 64, b: 64 }).layout(['a', 'b']);
      let extra = 0;
      return {
        run: (): Tensor => call(sw.ones([4096, 4096 + ++extra], { layout })),
        check: (result): void => assert.deepEqual(result.shards()[0].shape, localShape),
      };
    },
    { peer: false },
  );
}

export default {
  growth_time: growth((sw, _device, run) => secondsPerCall(sw, { run, check: () => undefined })),
  growth_memory: growth((_sw, device, call) => bytesAllocated(device, call)),
  plan_op_4096_ranks: planning((x) => x.matmul(x.t()), [1, 4096]),
  plan_all_to_all_4096_ranks: planning((x) => x.redistribute(x.layout.mesh.layout(null, ['a', 'b'])), [4096, 1]),
};
