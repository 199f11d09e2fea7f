import { bareName } from '../../../src/core/entry.js';
import { Tensor } from '../../../src/core/tensor.js';
import { isFloat, type AnyOp, type Runtime } from '../../../src/index.js';
import { isMethod, signaturesOf } from '../../../src/runtime/signature.js';
import { drawCase, isSampleTensor } from '../../../src/testing/case.js';
import { Choices, type Random } from '../../../src/testing/choices.js';
import { place } from '../../../src/testing/place.js';
import { describeCall, type Attempt } from './lab.js';
import { Spoiler } from './values.js';

type Named = Record<string, unknown>;

/** Gives each dim and attribute of one length another, so that the arguments still agree with each other. */
function stretch(spoiler: Spoiler, inputs: unknown[], attrs: Named, to: number): void {
  const from = spoiler.pick(inputs.flatMap((input) => (input instanceof Tensor ? input.shape : [])));
  const swap = (length: unknown) => (length === from ? to : length);
  inputs.forEach((input, i) => {
    if (input instanceof Tensor && input.shape.includes(from))
      inputs[i] = spoiler.tensor(input.shape.map(swap) as number[], input.dtype);
  });
  for (const [key, value] of Object.entries(attrs))
    if (/shape|size/i.test(key) && Array.isArray(value)) attrs[key] = value.map(swap);
}

function spoil(spoiler: Spoiler, op: AnyOp, inputs: unknown[], attrs: Named): void {
  if (spoiler.chance(0.3)) {
    for (const to of spoiler.pick([[0], [spoiler.huge()], [0, spoiler.huge()], [0, spoiler.huge()]]))
      stretch(spoiler, inputs, attrs, to);
    if (spoiler.chance(0.7)) return;
  }
  const common = spoiler.pick(['layout', 'layout', 'requiresGrad', 'generator', 'seed', 'offset']);
  const slots = Array.from({ length: Math.max(inputs.length, op.inputs?.length ?? 0) }, (_, i) => i);
  do {
    const target = spoiler.chance(0.05) ? common : (spoiler.pick([...slots, ...Object.keys(op.attrs ?? {})]) ?? common);
    if (typeof target === 'number') inputs[target] = spoiler.near(inputs[target]);
    else attrs[target] = target === 'layout' && spoiler.chance(0.7) ? spoiler.layout(2) : spoiler.near(attrs[target]);
  } while (spoiler.chance(0.3));
}

/** The arguments of the op's typed function, in the order of one of its forms. */
function positional(spoiler: Spoiler, op: AnyOp, inputs: unknown[], attrs: Named): unknown[] {
  const named: Named = { ...attrs };
  (op.inputs ?? []).forEach((name, i, names) => {
    const list = names.findIndex((each) => each.startsWith('...'));
    const fromEnd = inputs.length - names.length + i;
    named[bareName(name)] ??=
      list < 0 || i < list ? inputs[i] : i === list ? inputs.slice(i, fromEnd + 1) : inputs[fromEnd];
  });
  const args = spoiler.pick(signaturesOf(op)).parameters.map(({ name }) => {
    const value = named[name];
    delete named[name];
    return value;
  });
  return [...args, spoiler.chance(0.05) ? spoiler.anything() : named];
}

/** One of the op's own samples, spoilt, and passed to `sw.call`, to its function or to its method. */
export function attemptOp(op: AnyOp, random: Random, sw: Runtime, stranger: Runtime): Attempt {
  const lab = sw;
  const subject = { entry: lab.registry.get(op.name), samples: op.samples!, options: {}, lab, job: undefined };
  const drawn = drawCase(subject, new Choices([], random));
  const sharded = random() < 0.7;
  const spoiler = new Spoiler(random, sw, stranger, sharded ? drawn.mesh : undefined);
  const inputs: unknown[] = drawn.inputs.map((input, i) =>
    isSampleTensor(input) ? place(lab, input, sharded ? drawn.arrangements[i] : {}).tensor : input,
  );
  const attrs: Named = { ...drawn.attrs };
  if (sharded && !inputs.some((input) => input instanceof Tensor)) attrs.layout = spoiler.layout(1);
  spoil(spoiler, op, inputs, attrs);

  const typed = !op.hidden && spoiler.chance(0.5);
  const [name, args] = typed ? [op.name, positional(spoiler, op, inputs, attrs)] : ['call', [op.name, inputs, attrs]];
  const onTensor = typed && isMethod(op) && !op.getter && args[0] instanceof Tensor && spoiler.chance(0.5);
  const [self, ...rest] = onTensor ? args : [sw, ...args];
  const differentiates = !op.inPlace && spoiler.chance(0.3);
  return {
    describe: () => describeCall(name, args) + (differentiates ? ', then backward' : ''),
    run() {
      const floats = inputs.filter((input): input is Tensor => input instanceof Tensor && isFloat(input.dtype));
      if (differentiates) for (const input of floats) input.requiresGrad_();
      const result = Reflect.apply(Reflect.get(self as object, name), self, rest) as Tensor | Tensor[];
      const [first] = [result].flat();
      if (!differentiates || !first?.requiresGrad) return result;
      first.backward(first.detach());
      return floats.map((input) => input.grad);
    },
  };
}
