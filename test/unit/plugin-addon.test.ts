import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { openCpu } from '../../src/device/open.js';
import { loadAddon, local, type Addon, type DType } from '../../src/index.js';
import { runProgram } from '../program.js';
import { scratchFolder } from '../scratch.js';

const require = createRequire(import.meta.url);
const path = join(scratchFolder().root, 'guards.node');
const device = openCpu(1);
const zeros = (shape: number[], dtype: DType = 'float32') => local.full(device, shape, 0, dtype);
let addon: Addon;

beforeAll(async () => {
  const { status, stderr } = await runProgram(process.env.CXX || 'c++', [
    ...'-std=c++17 -Wall -Wextra -Werror -fPIC -shared -DNAPI_CPP_EXCEPTIONS -Inative/include'.split(' '),
    ...(process.platform === 'darwin' ? ['-undefined', 'dynamic_lookup'] : []),
    ...[dirname(require.resolve('node-addon-api')), require('node-api-headers').include_dir].map((each) => `-I${each}`),
    ...['test/fixtures/authoring/guards.cc', '-o', path],
  ]);
  expect(status, stderr).toBe(0);
  addon = loadAddon(path);
});

describe("a plugin's addon", () => {
  it('reads and writes arrays with any strides and offsets', () => {
    const source = local.fromValues(device, [1, 2, 3, 4, 5, 6], [2, 3], 'float32');
    const out = zeros([3, 3]);
    addon.run('copy', [out.narrow(1, 1, 2), source.permute([1, 0])]);
    addon.run('copy', [out.select(1, 0), source.select(0, 1).narrow(0, 2, 1).expand([3])]);
    expect([...out.read()]).toEqual([6, 1, 4, 6, 2, 5, 6, 3, 6]);
  });

  it('takes empty and 0-d arrays, fractions, and int64 exactly', () => {
    const [single, matrix, row] = [zeros([]), zeros([1, 2], 'int64'), zeros([1, 2])];
    addon.run('copy', [zeros([0, 3]), zeros([0])]);
    addon.run('copy', [single, local.scalar(device, 7, 'float32')]);
    addon.run('put', [matrix], [0, 1, 2n ** 62n + 1n]);
    addon.run('fill', [row], [-1, 0.25]);
    expect([single.item(), ...matrix.read(), ...row.read()]).toEqual([7, 0n, 2n ** 62n + 1n, 0.5, 0.5]);
  });

  const matrix = zeros([2, 2], 'int64');
  it.each<[string, ...Parameters<Addon['run']>]>([
    ['a position is out of bounds', 'copy', [zeros([3]), zeros([2])]],
    ['array 1 is int32, not float32', 'copy', [zeros([1]), zeros([1], 'int32')]],
    ['an array is missing', 'copy', [zeros([1])]],
    ['an index is out of bounds', 'put', [matrix], [0, 2, 1]],
    ['an index is out of bounds', 'put', [matrix], [-1, 0, 1]],
    ['not the number of dims', 'put', [zeros([4], 'int64')], [0, 0, 1]],
    ['not a whole number', 'put', [matrix], [0, 0.5, 1]],
    ['a scalar is missing', 'put', [matrix], [0, 0]],
    ['does not fit in int64', 'put', [matrix], [0, 0, 2n ** 63n]],
    ['not contiguous', 'fill', [zeros([2, 2]).permute([1, 0])], [0, 1]],
    ['a dim is out of range', 'fill', [zeros([2])], [1, 1]],
    ['Use one of copy, put, fill', 'toString', []],
    ['Pass a list of local arrays', 'copy', [[1] as never]],
  ])('throws "%s" and does not crash', (message, ...call) => {
    expect(() => addon.run(...call)).toThrow(
      expect.objectContaining({ code: 'KERNEL', message: expect.stringContaining(message) }),
    );
  });

  it('trusts no description of an array', () => {
    const { copy } = require(path);
    const array = (shape: number[], strides: number[], memory: object = new Float32Array(4)) => {
      const description = { dtype: 'float32', shape, strides, memory };
      return () => copy(1, [description, description], []);
    };
    expect(array([2, 2], [2, 1])).not.toThrow();
    expect(array([2, 2], [3, 1])).toThrow('outside its memory');
    expect(array([2 ** 40, 2], [2 ** 40, 1])).toThrow('outside its memory');
    expect(array([], [], new Float32Array(0))).toThrow('outside its memory');
    expect(array([2], [-1])).toThrow('negative');
    expect(array([4], [1], new Uint8Array(4))).toThrow('wrong type');
    expect(() => copy(2, [], [])).toThrow('build it again');
    expect(() => copy()).toThrow('through loadAddon');
  });

  it('says when it is not built', () => {
    expect(() => loadAddon(`${path}.gone`)).toThrow(/did not load.*Build it/);
  });
});
