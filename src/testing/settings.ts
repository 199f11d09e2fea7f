/** Checks the checker's options, and sets up what they ask for. */
import { startedByLauncher } from '../collectives/mpi-addon.js';
import type { AnyOp } from '../core/op.js';
import { isDeviceName } from '../device/open.js';
import { checkOptions, ShardwiseError, show } from '../errors.js';
import type { Subject } from './case.js';
import { createLab } from './lab.js';
import type { CheckOptions } from './options.js';

const MOST_RUNS = 10_000_000;

type Rule = readonly [valid: (value: unknown) => boolean, advice: string];

const isFunction: Rule = [(value): boolean => typeof value === 'function', 'Pass a function'];
const isBudget = (value: unknown): boolean =>
  typeof value === 'object' &&
  value !== null &&
  Object.entries(value).every(
    ([key, limit]) =>
      limit === undefined ||
      (key === 'kinds' ? Array.isArray(limit) : ['collectives', 'bytes'].includes(key) && limit >= 0),
  );

const RULES: Readonly<Record<keyof CheckOptions, Rule>> = {
  runs: [
    (value): boolean => Number.isInteger(value) && (value as number) >= 1 && (value as number) <= MOST_RUNS,
    `Pass a whole number from 1 to ${MOST_RUNS}`,
  ],
  seed: [Number.isSafeInteger, 'Pass a whole number'],
  replay: [(value): boolean => typeof value === 'string', "Copy it from a failure's report"],
  samples: isFunction,
  plugins: [Array.isArray, 'Pass a list of ops'],
  reference: isFunction,
  finiteDifferences: isFunction,
  referenceEpsilons: [(value): boolean => Number.isFinite(value) && (value as number) >= 0, 'Pass a number, 0 or more'],
  budget: [
    (value): boolean => typeof value === 'function' || isBudget(value),
    'Pass { collectives, bytes, kinds }, or a function that returns that',
  ],
  exhaustive: [(value): boolean => typeof value === 'boolean', 'Pass true or false'],
  exact: [(value): boolean => typeof value === 'boolean', 'Pass true or false'],
  transport: [
    (value): boolean => ['auto', 'embedded', 'mpi'].includes(value as string),
    "Use 'auto', 'embedded' or 'mpi'",
  ],
  device: [
    (value): boolean => isDeviceName(value) && value !== 'meta',
    "Use 'cpu', 'cuda', or a GPU by its number as in 'cuda:1'",
  ],
  onProgress: isFunction,
};

/** Refuses an option that is not among `known`, or that has a wrong value. */
export function checkSettings(options: CheckOptions, known: readonly string[] = Object.keys(RULES)): void {
  checkOptions(options, known);
  for (const [key, [valid, advice]] of Object.entries(RULES)) {
    const value = options[key as keyof CheckOptions];
    if (value !== undefined && !valid(value))
      throw new ShardwiseError('INVALID_ARGUMENT', `${key} is ${show(value)}. ${advice}.`);
  }
}

export function subjectOf(op: AnyOp | string, options: CheckOptions): Subject {
  checkSettings(options);
  const ops = [...(options.plugins ?? []), ...(typeof op === 'string' ? [] : [op])];
  const { device = 'cpu' } = options;
  const overMpi = options.transport === 'mpi' || (options.transport !== 'embedded' && startedByLauncher());
  const labsFor = (exact: boolean): NonNullable<Subject['inExactMode']> => {
    const lab = createLab(ops, { transport: 'embedded', exact, device });
    const baseline = device === 'cpu' ? lab : createLab(ops, { transport: 'embedded', exact });
    return { lab, baseline, job: overMpi ? createLab(ops, { transport: 'mpi', exact, device }) : undefined };
  };
  const labs = labsFor(false);
  const entry = labs.lab.registry.get(typeof op === 'string' ? op : op.name);
  const samples = options.samples ?? entry.header.samples?.bind(entry.header);
  if (!samples) {
    throw new ShardwiseError(
      'PLUGIN_CONTRACT',
      `${entry.name} has no samples. Give it, or the options, samples: (draw) => ({ inputs: [draw.tensor()], attrs: {} }).`,
    );
  }
  return { entry, samples, options, ...labs, inExactMode: options.exact === false ? undefined : labsFor(true) };
}
