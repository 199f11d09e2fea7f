/** Runs a program twice over, in step: standalone and on a mesh. After each instruction every tensor must match its twin. */
import type { Operand } from '../core/op.js';
import type { Tensor } from '../core/tensor.js';
import { isFloat, isShortFloat } from '../dtype.js';
import { ShardwiseError } from '../errors.js';
import { range } from '../layout/shape.js';
import type { Runtime } from '../runtime/runtime.js';
import { asRefusal, restart } from './attempt.js';
import { epsilonOf, expectValue, Finding, valueOf } from './compare.js';
import { place } from './place.js';
import { isFresh, type Fresh, type Instruction } from './program.js';

/** Past these a program is cut short: its values can no longer be compared, or it is slow. */
const LARGEST_VALUE = 1000;
const MOST_ELEMENTS = 512;

/** The tensors of one run of a program. */
export class Side {
  readonly tensors = new Map<string, Tensor>();
  readonly leaves = new Map<string, Tensor>();

  constructor(
    private readonly lab: Runtime,
    private readonly make: (fresh: Fresh) => Tensor,
  ) {}

  /** Makes the instruction's tensors from data, and says whether all else that it names exists. */
  prepare(step: Instruction): boolean {
    if (step.kind !== 'call') return this.tensors.has(step.source);
    for (const fresh of step.args.filter(isFresh)) {
      const tensor = this.make(fresh);
      if (fresh.requiresGrad) this.leaves.set(fresh.name, tensor.requiresGrad_());
      // A copy of a leaf may be written in place.
      this.tensors.set(fresh.name, fresh.requiresGrad ? tensor.copyAs('checkPrograms', tensor.spec) : tensor);
    }
    return step.args.every((arg) => typeof arg !== 'string' || this.tensors.has(arg));
  }

  /** Returns the error if the instruction was refused. */
  run(step: Instruction, sharded: boolean): Error | undefined {
    try {
      if (step.kind === 'call') {
        const operands = step.args.map((arg): Operand =>
          typeof arg === 'string' || isFresh(arg) ? this.tensors.get(isFresh(arg) ? arg.name : arg) : arg,
        );
        restart(this.lab, step.name.length);
        const results = [this.lab.home.call<Tensor | Tensor[]>(step.op, operands, step.attrs)].flat();
        results
          .slice(0, 3)
          .forEach((result, k) => this.tensors.set(results.length > 1 ? `${step.name}[${k}]` : step.name, result));
        return undefined;
      }
      const source = this.tensors.get(step.source)!;
      if (step.kind === 'redistribute') {
        // On other data a dynamic length may differ, and cuts chosen for the first no longer fit.
        const fits = step.layout.cuts.every((cuts, d) => !cuts || cuts.at(-1) === source.spec.shape[d]);
        if (fits) this.tensors.set(step.name, sharded ? source.redistribute(step.layout) : source.full());
      } else {
        const values = range(source.numel()).map((i) => 1 - 0.375 * (i % 5));
        source.backward(place(this.lab, { shape: source.shape, dtype: source.dtype, values }, {}).tensor, {
          retainGraph: true,
        });
      }
    } catch (error) {
      return asRefusal(error);
    }
    return undefined;
  }
}

const codeOf = (error: Error | undefined): string | undefined =>
  error instanceof ShardwiseError ? error.code : error?.message;

export class Twins {
  readonly standalone: Side;
  readonly sharded: Side;
  /** The instructions that both sides carried out. */
  readonly done: Instruction[] = [];
  /** The largest value so far, to which rounding errors are in proportion. */
  #scale = 1;
  #coarsest = 0;

  constructor(
    lab: Runtime,
    private readonly covered: Set<string>,
  ) {
    this.standalone = new Side(lab, ({ sample }) => place(lab, sample, {}).tensor);
    this.sharded = new Side(lab, ({ sample, arrangement }) => place(lab, sample, arrangement).tensor);
  }

  /** Returns false if the program cannot usefully go on. */
  step(step: Instruction): boolean {
    const { standalone, sharded, covered } = this;
    if (![standalone.prepare(step), sharded.prepare(step)].every(Boolean)) return true;
    const got = sharded.run(step, true);
    // A view that had to move data may refuse what standalone allows, and must then have changed nothing.
    if (codeOf(got) === 'TRACKED_COPY') covered.add('tracked copy');
    else {
      const expected = standalone.run(step, false);
      const said = (error: Error | undefined): string => (error ? `throws "${error.message}"` : 'succeeds');
      if (codeOf(got) !== codeOf(expected))
        throw new Finding('error', `the last step ${said(got)}, but standalone it ${said(expected)}.`);
      if (got) covered.add('refused');
      else this.done.push(step);
    }
    return [...sharded.tensors].every(([name, tensor]) => this.#compare(name, tensor));
  }

  compareGradients(): void {
    const grads = [...this.standalone.leaves].map(([name, { grad }]) => ({
      name,
      expected: grad && valueOf(grad),
      got: this.sharded.leaves.get(name)!.grad,
    }));
    const scale = Math.max(
      1,
      ...grads.flatMap(({ expected }) => Array.from(expected?.values ?? [], (value) => Math.abs(value as number))),
    );
    for (const { name, expected, got } of scale < LARGEST_VALUE ? grads : []) {
      if (!got !== !expected)
        throw new Finding('gradient', `${name} has ${got ? 'a' : 'no'} gradient, unlike standalone.`);
      if (!got) continue;
      expectValue(got, expected!, {
        kind: 'gradient',
        name: `${name}.grad`,
        source: 'standalone it is',
        slack: this.#coarsest * this.#scale * scale,
      });
      this.covered.add('gradient');
    }
  }

  #compare(name: string, tensor: Tensor): boolean {
    const twin = this.standalone.tensors.get(name)!;
    if (tensor.isStale) {
      for (const { tensors } of [this.standalone, this.sharded]) tensors.delete(name);
      return true;
    }
    if (twin.numel() > MOST_ELEMENTS) return false;
    const expected = valueOf(twin);
    const { dtype, mesh, partial, size } = tensor.ready().spec;
    if (isFloat(dtype)) {
      this.#scale = Math.max(this.#scale, ...Array.from(expected.values, (value) => Math.abs(value as number)));
      this.#coarsest = Math.max(this.#coarsest, epsilonOf(dtype) * (isShortFloat(dtype) ? 16 : 4096));
      if (!(this.#scale < LARGEST_VALUE)) return false;
    }
    expectValue(tensor, expected, {
      kind: 'value',
      name,
      source: 'standalone it is',
      slack: this.#coarsest * this.#scale,
    });
    if (partial) this.covered.add('partial');
    if (mesh.size > 1 && size > 1 && this.done.length > 1) this.covered.add('effective');
    // The twin takes on the rounding, which a later comparison or floor would otherwise blow up.
    if (isFloat(dtype))
      twin.locals[0].assign(tensor.home.mover.borrow('checkPrograms', tensor.locals, tensor.spec, twin.spec)[0]);
    return true;
  }
}
