import type { DType, Runtime, Tensor } from 'shardwise';
import { checkValues, normals } from '../data.js';
import { timed, type Timed } from '../workload.js';

const SIDE = 1024;
const TOKENS = 1024;
const HEAD = [8, 4, 128, 32];
const [BATCH, RESIDUES, C_O, C_I] = [64, 256, 128, 512];

function normal(sw: Runtime, shape: number[], seed: number, dtype: DType = 'float32'): Tensor {
  const count = shape.reduce((a, b) => a * b);
  return sw.tensor(normals(count, seed), { shape, dtype });
}

function valuesOf(tensor: Tensor): Float32Array {
  return tensor.data() as Float32Array;
}

function sumOf(count: number, term: (i: number) => number): number {
  let sum = 0;
  for (let i = 0; i < count; i++) sum += term(i);
  return sum;
}

/** One row of a transition's output, in float64. */
function transitionRow(row: number, [act, lnWeight, lnBias, w1, b1, w2, b2]: Float32Array[]): number[] {
  const x = [...act.subarray(row * C_O, (row + 1) * C_O)];
  const mean = sumOf(C_O, (i) => x[i]) / C_O;
  const deviation = Math.sqrt(sumOf(C_O, (i) => (x[i] - mean) ** 2) / C_O + 1e-5);
  const normed = x.map((value, i) => ((value - mean) / deviation) * lnWeight[i] + lnBias[i]);
  const hidden = [...b1].map((bias, j) => Math.max(bias + sumOf(C_O, (i) => normed[i] * w1[j * C_O + i]), 0));
  return [...b2].map((bias, i) => bias + sumOf(C_I, (j) => hidden[j] * w2[i * C_I + j]));
}

/** Without `prepack`, so that each call packs both matrices. */
function transition(dtype: DType, tolerance: number): Timed {
  return timed(
    (sw) => {
      const shapes = [[BATCH, RESIDUES, C_O], [C_O], [C_O], [C_I, C_O], [C_I], [C_O, C_I], [C_O]];
      const inputs = shapes.map((shape, i) => normal(sw, shape, i, shape.length > 1 ? dtype : 'float32'));
      return {
        run: (): Tensor => sw.call('transition', inputs),
        check(out): void {
          const [got, given] = [valuesOf(out), inputs.map(valuesOf)];
          for (let row = BATCH * RESIDUES - 1; row >= 0; row -= 251) {
            const expected = transitionRow(row, given);
            checkValues(got.subarray(row * C_O, (row + 1) * C_O), C_O, (i) => expected[i], tolerance);
          }
        },
      };
    },
    { flops: 4 * BATCH * RESIDUES * C_O * C_I },
  );
}

/** Forward and backward. The gradients are checked against those of `unfused`, the same op in other words. */
function withGradients(
  name: string,
  shapes: number[][],
  attrs: Record<string, unknown>,
  unfused: (inputs: Tensor[]) => Tensor,
): Timed {
  return timed<Tensor[]>((sw) => {
    const inputs = shapes.map((shape, i) => normal(sw, shape, i).requiresGrad_());
    const gradOutputs = [normal(sw, unfused(inputs).shape, shapes.length)];
    return {
      run: (): Tensor[] => sw.grad([sw.call(name, inputs, attrs)], inputs, { gradOutputs }),
      check(gradients): void {
        const precise = inputs.map((input) => input.detach().to('float64').requiresGrad_());
        const options = { gradOutputs: [gradOutputs[0].to('float64')] };
        sw.grad([unfused(precise)], precise, options).forEach((gradient, i) => {
          const expected = valuesOf(gradient);
          checkValues(valuesOf(gradients[i]), expected.length, (at) => expected[at], 2e-4);
        });
      },
    };
  });
}

function causalAttention([query, key, value]: Tensor[]): Tensor {
  const scores = query.matmul(key.mT).div(Math.sqrt(HEAD[3]));
  return scores.maskedFill(scores.onesLike().tril().eq(0), -Infinity).softmax(-1).matmul(value);
}

/** [m, k] times [k, n], where one factor may be a transposed view. */
function product(m: number, n: number, k: number, transposed?: 'left' | 'right'): Timed {
  return timed(
    (sw) => {
      const a = transposed === 'left' ? normal(sw, [k, m], 0).t() : normal(sw, [m, k], 0);
      const b = transposed === 'right' ? normal(sw, [n, k], 1).t() : normal(sw, [k, n], 1);
      return {
        run: (): Tensor => a.matmul(b),
        check(result): void {
          const [got, left, right] = [result, a, b].map(valuesOf);
          for (let row = m - 1; row >= 0; row -= 61) {
            const expected = (col: number): number => sumOf(k, (i) => left[row * k + i] * right[i * n + col]);
            checkValues(got.subarray(row * n, (row + 1) * n), n, expected, 2e-4);
          }
        },
      };
    },
    { flops: 2 * m * n * k },
  );
}

export default {
  matmul_1024: product(SIDE, SIDE, SIDE),
  // The GPT's products of 1,024 tokens: forward, and for the gradient of a weight.
  matmul_gpt_heads: product(TOKENS, 128, 128, 'right'),
  matmul_gpt_up: product(TOKENS, 512, 128, 'right'),
  matmul_gpt_down: product(TOKENS, 128, 512, 'right'),
  matmul_gpt_weight: product(512, 128, TOKENS, 'left'),
  linear_step: withGradients('linear', [[8, 128, 128], [512, 128], [512]], {}, ([x, w, b]) => x.matmul(w.t()).add(b)),
  attention_step: withGradients('scaledDotProductAttention', [HEAD, HEAD, HEAD], { isCausal: true }, causalAttention),
  transition_f32: transition('float32', 1e-3),
  transition_bf16: transition('bfloat16', 5e-3),
};
