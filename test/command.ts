import { runCommand } from '../src/cli/program.js';

/** Runs `shardwise` in this process. */
export async function shardwise(args: readonly string[], { interactive = false } = {}) {
  const output = { stdout: '', stderr: '' };
  const status = await runCommand(args, {
    out: (text) => void (output.stdout += text),
    err: (text) => void (output.stderr += text),
    interactive,
  });
  return { status, ...output };
}

/** A module with a right op, `twice`, and one that forgets the other ranks, `lessTop`. */
export const TWO_OPS = `
import { defineOp, elementwiseRule, local } from 'shardwise';
const common = {
  inputs: ['input'],
  infer_layout: (inputs) => elementwiseRule(inputs),
  samples: (draw) => ({ inputs: [draw.tensor({ dtype: 'int32', min: 0, max: 9 })] }),
};
export const twice = defineOp({
  ...common,
  name: 'twice',
  summary: 'Doubles.',
  kernel: ([x], _attrs, site) => site.call('add', [x, x]),
});
export const lessTop = defineOp({
  ...common,
  name: 'lessTop',
  kernel: ([x], _attrs, site) => site.fromValues(x.read('int32').map((value) => value - local.max(x).item())),
});
`;
