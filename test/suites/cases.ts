/** The programs in `test/fixtures/*.json`, whose expected values come from PyTorch, standalone and on many layouts. */
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { ShardwiseError, type DType, type Layout, type Mesh, type Runtime, type Tensor } from '../../src/index.js';
import { meshesOf, type Suite } from './suite.js';

interface Literal {
  dtype: DType;
  shape: number[];
  /** NaN, the infinities and integers beyond 2^53 are strings. */
  data: (number | string | boolean)[];
  requiresGrad?: boolean;
}

interface Case {
  id: string;
  why: string;
  inputs: Record<string, Literal>;
  /** Of the tensors that take a layout: the inputs, and the outputs of factories. */
  ndims: Record<string, number>;
  steps: { op: string; inputs: (string | number | boolean | null)[]; attrs?: object; out: string[] }[];
  expect?: Record<string, Literal>;
  throws?: boolean;
  /** The value to differentiate. */
  backward?: string;
  grads?: Record<string, Literal>;
  toleranceScale?: number;
}

type Layouts = Record<string, Layout | undefined>;

const FOLDER = new URL('../fixtures/', import.meta.url);
const DRAWS_PER_MESH = 8;
const TOLERANCES: Partial<Record<DType, number>> = { float64: 1e-9, float32: 2e-5, float16: 4e-3, bfloat16: 3e-2 };

const valuesOf = ({ data, dtype }: Literal) => (dtype === 'int64' ? data.map(BigInt) : data.map(Number));

function run(sw: Runtime, { inputs, steps, backward }: Case, layouts: Layouts): Map<string, Tensor> {
  const tensors = new Map<string, Tensor>();
  for (const [name, literal] of Object.entries(inputs)) {
    const { dtype, shape, requiresGrad } = literal;
    tensors.set(name, sw.tensor(valuesOf(literal), { dtype, shape, requiresGrad, layout: layouts[name] }));
  }
  for (const step of steps) {
    const operands = step.inputs.map((input) => (typeof input === 'string' ? tensors.get(input) : input));
    const attrs = operands.length > 0 ? { ...step.attrs } : { ...step.attrs, layout: layouts[step.out[0]] };
    [sw.call(step.op, operands, attrs)].flat().forEach((result, i) => tensors.set(step.out[i], result));
  }
  if (backward) tensors.get(backward)!.backward();
  return tensors;
}

function assertMatches(name: string, tensor: Tensor | null | undefined, literal: Literal, scale: number): void {
  assert(tensor, `${name} is missing`);
  assert.deepEqual(
    { name, dtype: tensor.dtype, shape: tensor.shape },
    { name, dtype: literal.dtype, shape: literal.shape },
  );
  const [data, tolerance] = [tensor.data(), (TOLERANCES[literal.dtype] ?? 0) * scale];
  valuesOf(literal).forEach((want, i) => {
    const near =
      Number.isFinite(want) && Math.abs(Number(data[i]) - Number(want)) <= tolerance * (1 + Math.abs(Number(want)));
    assert(near || Object.is(data[i], want), `${name}[${i}] is ${data[i]}, not ${want}`);
  });
}

function check(sw: Runtime, program: Case, layouts: Layouts): void {
  if (program.throws) {
    const refusal = (error: unknown) => error instanceof ShardwiseError && error.code !== 'UNKNOWN_OP';
    return assert.throws(() => run(sw, program, layouts), refusal);
  }
  const tensors = run(sw, program, layouts);
  const { expect = {}, grads = {}, toleranceScale = 1 } = program;
  assert(Object.keys({ ...expect, ...grads }).length > 0, 'the case expects nothing');
  for (const name in expect) assertMatches(name, tensors.get(name), expect[name], toleranceScale);
  for (const name in grads) assertMatches(`${name}.grad`, tensors.get(name)?.grad, grads[name], toleranceScale);
}

/** Each axis goes to one dim, or to none. The seed is fixed, so every process draws the same. */
function drawLayouts(mesh: Mesh, ndims: Case['ndims']): Layouts[] {
  const layoutFor = (ndim: number) =>
    fc
      .tuple(...mesh.axes.map(() => fc.noBias(fc.nat(ndim))))
      .map((homes) =>
        mesh.layout(...Array.from({ length: ndim }, (_, d) => mesh.axes.filter((_, i) => homes[i] === d))),
      );
  const all = fc.record(Object.fromEntries(Object.entries(ndims).map(([name, ndim]) => [name, layoutFor(ndim)])));
  const drawn = fc.sample(all, { seed: mesh.size, numRuns: DRAWS_PER_MESH });
  return [...new Map(drawn.map((layouts) => [Object.values(layouts).join(), layouts])).values()];
}

const suite: Suite = {};
for (const file of readdirSync(FOLDER).filter((name) => name.endsWith('.json'))) {
  for (const program of JSON.parse(readFileSync(new URL(file, FOLDER), 'utf8')) as Case[]) {
    suite[`${file} ${program.id}: ${program.why}`] = (sw) => {
      for (const layouts of [{}, ...meshesOf(sw).flatMap((mesh) => drawLayouts(mesh, program.ndims))]) {
        try {
          check(sw, program, layouts);
        } catch (cause) {
          throw new Error(`with ${Object.entries(layouts).join('; ') || 'standalone tensors'}: ${cause}`, { cause });
        }
      }
    };
  }
}
export default suite;
