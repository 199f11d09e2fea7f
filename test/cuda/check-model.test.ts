import { expect, test } from 'vitest';
import { checkModel } from '../../src/testing/index.js';
import { dataParallel, Linear, SGD } from '../../src/train/index.js';

test('a bfloat16 model trains and resumes on a GPU with the bits of the CPU', () => {
  const devices: string[] = [];
  const { compared } = checkModel({
    build: (sw) => (devices.push(sw.device), new Linear(sw, 3, 2, { dtype: 'bfloat16' })),
    batches: (sw) => [0, 1, 2].map(() => sw.randn([4, 3], { dtype: 'bfloat16' })),
    step: (model, x) => model.forward(x).sum().backward(),
    optimizer: (model) => new SGD(model.parameters(), { lr: 0.001 }),
    mesh: { dp: 2 },
    plan: { '': dataParallel('dp') },
    resumeAt: 1,
    device: 'cuda',
  });
  expect(devices.map((name) => name.split(':')[0])).toEqual(['cpu', 'cuda', 'cuda']);
  expect(compared).toMatchObject({ gradient: 6, parameter: 8 });
});
