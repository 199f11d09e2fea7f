/** The files of a new plugin package. */
import { RELEASE } from './release.js';

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

const source = (op: string): string => `import { attr, defineOp, elementwiseRule, local, wrapDim } from 'shardwise';
import type { LocalArray, Site } from 'shardwise';

// Written with ops, it runs on any device. input.read() would give the values as a typed array, on the CPU only.
function subtract(input: LocalArray, top: LocalArray, site: Site): LocalArray {
  return site.call('sub', [input, top]);
}

const op = defineOp({
  name: '${op}',
  summary: 'Subtracts the maximum along a dim.',
  inputs: ['input'],
  attrs: { dim: attr.int.default(-1) },

  // Which layouts it runs in: any, and the output has the input's. This is also the place to refuse an argument.
  infer_layout([input], { dim }) {
    wrapDim(dim, input.ndim);
    return elementwiseRule([input]);
  },

  // What it computes, on one whole tensor.
  kernel: ([input], { dim }, site) => subtract(input, local.max(input, { dim, keepdim: true }), site),

  // What the ranks tell each other when \`dim\` is sharded. Take this out to see the checker catch it.
  get_expand_impl(_kernel, { inputs: [spec] }, { dim }) {
    const axes = spec.dims.at(dim)?.axes ?? [];
    if (axes.length === 0) return undefined;
    return function* (rank, [shard]) {
      const top = yield* rank.allReduce(local.max(shard, { dim, keepdim: true }), 'max', axes);
      return subtract(shard, top, rank);
    };
  },

  // What the checker tries it on. It adds the meshes, layouts and strides.
  samples(draw) {
    const input = draw.tensor({ dtype: 'float', shape: { minDims: 1 } });
    return { inputs: [input], attrs: { dim: draw.dim(input.shape.length) } };
  },
});

export default op;

// Gives sw.call('${op}', ...) its types.
declare module 'shardwise' {
  interface Ops {
    ${op}: typeof op;
  }
}
`;

const test = (op: string): string => `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createRuntime } from 'shardwise';
import { checkOp } from 'shardwise/testing';
import op from '../src/index.js';

test('subtracts a maximum that another rank holds', () => {
  const sw = createRuntime({ plugins: [op] });
  const x = sw.tensor([1, 2, 5], { layout: sw.mesh({ dp: 2 }).layout('dp') });
  assert.deepEqual(sw.call('${op}', [x], { dim: 0 }).toArray(), [-4, -3, 0]);
});

test('gives the standalone result on every mesh and layout', () => {
  checkOp(op);
});
`;

const readme = (name: string, op: string): string => `# ${name}

A shardwise plugin with the op \`${op}\`, which is in \`src/index.ts\` and listed in \`shardwise.yaml\`.

| Command         | Does                                                   |
| --------------- | ------------------------------------------------------ |
| \`npm install\`   | Installs shardwise and the compiler                    |
| \`npm run check\` | Looks for a mesh and a tensor on which the op is wrong |
| \`npm test\`      | Checks the types, and runs the tests                   |

A program loads it with \`sw.loadPlugins(folder)\`, and then calls \`sw.call('${op}', [x])\`.
`;

/** Each file's text by its path. Both names must be plain words, since they are written into code as they are. */
export function scaffold(name: string, op: string): Record<string, string> {
  const { version, dependencies, devDependencies } = RELEASE;
  return {
    'package.json': json({
      name,
      version: '0.1.0',
      type: 'module',
      files: ['shardwise.yaml', 'src'],
      scripts: { check: 'shardwise check shardwise.yaml', test: 'tsc && tsx --test test/index.test.ts' },
      peerDependencies: { shardwise: `^${version}` },
      devDependencies: {
        '@types/node': devDependencies['@types/node'],
        tsx: dependencies.tsx,
        typescript: devDependencies.typescript,
      },
    }),
    'tsconfig.json': json({
      compilerOptions: { target: 'ES2023', module: 'nodenext', types: ['node'], strict: true, noEmit: true },
      include: ['src', 'test'],
    }),
    'shardwise.yaml': `ops:\n  - name: '${op}'\n    module: ./src/index.ts\n`,
    'src/index.ts': source(op),
    'test/index.test.ts': test(op),
    'README.md': readme(name, op),
    '.gitignore': 'node_modules\n',
  };
}
