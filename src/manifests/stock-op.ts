/** Makes an op, samples included, from a manifest's stock rule and kernel. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { attr } from '../core/attr.js';
import type { Draw, Sample } from '../core/draw.js';
import type { Attrs } from '../core/entry.js';
import type { DistributedOp } from '../core/op.js';
import { elementwiseRule, factorRule, reductionRule, termsOf, type ReductionOptions } from '../core/rules/stock.js';
import { DTYPES, isFloat, isInteger, type DType } from '../dtype.js';
import { ShardwiseError, show } from '../errors.js';
import type { Attribute, RuleEntry } from './entries.js';
import type { Path } from './yaml-file.js';

/** Throws for a mistake at a path within the entry. */
export type Refuse = (path: Path, advice: string) => never;

/** What differs between the stock rules. */
interface Rule {
  readonly inputs: readonly string[];
  readonly attrs?: Readonly<Record<string, StandardSchemaV1>>;
  readonly plans: DistributedOp['infer_layout'];
  draw(draw: Draw): { readonly shapes: readonly (readonly number[])[]; readonly attrs?: Attrs };
}

const SUM_EPSILONS = 64;
/** How far from its default, or from zero, a sampled attribute may lie. */
const ATTRIBUTE_SPREAD = 4;
const KINDS = {
  all: DTYPES,
  number: DTYPES.filter((dtype) => dtype !== 'bool'),
  integer: DTYPES.filter(isInteger),
  float: DTYPES.filter(isFloat),
};

function refuseKeys(entry: RuleEntry, keys: readonly (keyof RuleEntry)[], refuse: Refuse): void {
  const key = keys.find((each) => entry[each] !== undefined);
  if (key) refuse([key], `the ${entry.rule} rule has no use for ${key}. Take it out, or write the rule in factors.`);
}

function elementwise(entry: RuleEntry, refuse: Refuse): Rule {
  refuseKeys(entry, ['reduce', 'whole', 'sizes'], refuse);
  const { inputs = ['input'], dtype } = entry;
  return {
    inputs,
    plans: (specs, { layout }: ReductionOptions) => elementwiseRule(specs, { dtype, layout }),
    draw(draw): ReturnType<Rule['draw']> {
      const shape = draw.shape();
      return { shapes: inputs.map(() => (inputs.length > 1 && draw.bool() ? draw.broadcastable(shape) : shape)) };
    },
  };
}

function reduction(entry: RuleEntry, refuse: Refuse): Rule {
  refuseKeys(entry, ['whole', 'sizes'], refuse);
  const { inputs = ['input'], dtype, reduce } = entry;
  if (inputs.length > 1) refuse(['inputs'], 'a reduction has one input. Name one, or write the rule in factors.');
  return {
    inputs,
    attrs: { dim: attr.dims.nullish(), keepdim: attr.bool.default(false) },
    plans: ([input], { dim, keepdim, layout }: ReductionOptions) =>
      reductionRule(input, { dim, keepdim, layout, dtype, reduce }),
    draw(draw): ReturnType<Rule['draw']> {
      const shape = draw.shape({ minDims: 1 });
      const dim = draw.bool() ? draw.dim(shape.length) : [...shape.keys()].filter(() => draw.bool());
      return { shapes: [shape], attrs: { dim, keepdim: draw.bool() } };
    },
  };
}

function factors(entry: RuleEntry, refuse: Refuse): Rule {
  const { rule, dtype, reduce, whole = [], sizes = {} } = entry;
  const sides = termsOf(rule);
  if (!sides) refuse(['rule'], `rule is ${show(rule)}. Write one ->, as in 'm k, k n -> m n', with any ... first.`);
  const [terms, outputs] = sides;
  const { inputs = terms.map((_, i) => (terms.length > 1 ? `input${i}` : 'input')) } = entry;
  if (inputs.length !== terms.length)
    refuse(['inputs'], `there are ${inputs.length} inputs, but the rule has ${terms.length}. Make them agree.`);
  const named = [...new Set(terms.flat())];
  const unsized = outputs.flat().find((name) => !named.includes(name) && !Object.hasOwn(sizes, name));
  if (unsized) {
    refuse(['rule'], `no input has the factor ${show(unsized)}. Part factors by spaces, or give its length in sizes.`);
  }
  const stray = whole.find((name) => !named.includes(name));
  if (stray) refuse(['whole'], `no input has the factor ${show(stray)}. Use ${named.join(', ')}.`);
  const sized = Object.keys(sizes).find((name) => named.includes(name) || !outputs.flat().includes(name));
  if (sized) refuse(['sizes', sized], `${show(sized)} is not a factor that only an output has. Take it out.`);
  return {
    inputs,
    plans: (specs, { layout }: ReductionOptions) => factorRule(rule, specs, { dtype, reduce, whole, sizes, layout }),
    draw(draw): ReturnType<Rule['draw']> {
      const batch = draw.shape({ maxDims: 2, maxLength: 3 });
      const lengths = draw.shape({ minDims: named.length, maxDims: named.length, maxLength: 5 });
      const lengthsOf = (name: string): number[] =>
        name !== '...' ? [lengths[named.indexOf(name)]] : draw.bool() ? draw.broadcastable(batch) : batch;
      return { shapes: terms.map((term) => term.flatMap(lengthsOf)) };
    },
  };
}

function schemaOf(name: string, { type, default: fallback, min, max }: Attribute, refuse: Refuse): StandardSchemaV1 {
  if (min! > max!) refuse(['attrs', name, 'min'], `min is ${min}, but max is ${max}. Swap them.`);
  let bounded = type === 'int' ? attr.int : attr.number;
  if (min !== undefined) bounded = bounded.min(min, { error: `Pass ${min} or more` });
  if (max !== undefined) bounded = bounded.max(max, { error: `Pass ${max} or less` });
  const schema = type === 'bool' ? attr.bool : bounded;
  if (fallback === undefined) return schema;
  const { error } = schema.safeParse(fallback);
  if (error) refuse(['attrs', name, 'default'], `the default of ${name} is ${fallback}. ${error.issues[0].message}.`);
  return typeof fallback === 'boolean' ? attr.bool.default(fallback) : bounded.default(fallback);
}

function drawAttribute(draw: Draw, { type, default: fallback, min = -Infinity, max = Infinity }: Attribute): unknown {
  if (type === 'bool') return draw.bool();
  const value = Number(fallback ?? 0) + draw.int(-ATTRIBUTE_SPREAD, ATTRIBUTE_SPREAD) / (type === 'int' ? 1 : 2);
  const [least, most] = type === 'int' ? [Math.ceil(min), Math.floor(max)] : [min, max];
  return Math.min(Math.max(value, least), most);
}

export function stockOp(
  entry: RuleEntry,
  hooks: Pick<DistributedOp, 'kernel' | 'samples'>,
  refuse: Refuse,
): DistributedOp {
  const { name, summary, strided, accepts, tolerance = entry.reduce === 'sum' ? SUM_EPSILONS : undefined } = entry;
  const make = entry.rule === 'elementwise' ? elementwise : entry.rule === 'reduction' ? reduction : factors;
  const rule = make(entry, refuse);
  const odd = rule.inputs.find((input, i) => !/^\w+$/.test(input) || rule.inputs.indexOf(input) < i);
  if (odd) refuse(['inputs'], `an input is named ${show(odd)}. Give each a plain word of its own.`);
  const own = Object.entries(entry.attrs ?? {});
  const taken = own.find(([key]) => rule.attrs && Object.hasOwn(rule.attrs, key));
  if (taken) refuse(['attrs', taken[0]], `the rule already has the attribute ${taken[0]}. Take it out.`);
  const dtypes: readonly DType[] = typeof accepts === 'string' ? KINDS[accepts] : accepts;

  const derivedSamples = (draw: Draw): Sample => {
    const { shapes, attrs } = rule.draw(draw);
    const dtype = typeof accepts === 'string' ? draw.dtype(accepts) : draw.pick(accepts);
    return {
      inputs: shapes.map((shape) => draw.tensor({ shape, dtype })),
      attrs: { ...attrs, ...Object.fromEntries(own.map(([key, each]) => [key, drawAttribute(draw, each)])) },
    };
  };
  return {
    name,
    summary,
    strided,
    inputs: rule.inputs,
    attrs: { ...rule.attrs, ...Object.fromEntries(own.map(([key, each]) => [key, schemaOf(key, each, refuse)])) },
    tolerance: tolerance === undefined ? undefined : { epsilons: tolerance },
    kernel: hooks.kernel,
    samples: hooks.samples ?? derivedSamples,
    infer_layout(inputs, attrs): ReturnType<Rule['plans']> {
      // A plain number takes its dtype from the tensors beside it.
      const beside = inputs.some(({ scalar }) => !scalar);
      const wrong = inputs.findIndex(({ dtype, scalar }) => !(scalar && beside) && !dtypes.includes(dtype));
      if (wrong < 0) return rule.plans(inputs, attrs);
      throw new ShardwiseError(
        'DTYPE',
        `${rule.inputs[wrong]} is ${inputs[wrong].dtype}. Pass one of ${dtypes.join(', ')}.`,
      );
    },
  };
}
