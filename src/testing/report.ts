/** Reports in words. */
import { inspect } from 'node:util';
import type { Sample } from '../core/draw.js';
import type { Entry } from '../core/entry.js';
import { ShardwiseError, show } from '../errors.js';
import type { Arrangement } from './arrangement.js';
import { isSampleTensor, type Subject } from './case.js';
import { encode } from './choices.js';
import { showScalar } from './compare.js';
import type { CheckReport, Failure } from './options.js';
import type { Trial } from './trial.js';

const MOST_VALUES = 64;
const MOST_HINTS = 10;

export function describeInput(input: Sample['inputs'][number], { layout, striding }: Arrangement): string {
  if (!isSampleTensor(input)) return input === null ? 'absent' : showScalar(input);
  const values = [
    ...input.values.slice(0, MOST_VALUES).map(showScalar),
    ...(input.values.length > MOST_VALUES ? ['...'] : []),
  ];
  const strides = striding
    ? `, strided (dims stored in the order ${show(striding.order)}${striding.gaps ? ', with gaps' : ''})`
    : '';
  return `${input.dtype}${show(input.shape)} ${layout ?? 'standalone'}${strides} = [${values.join(', ')}]`;
}

function describeCase(entry: Entry, { sample, finding }: Trial): string {
  const { layout, ...attrs } = sample.attrs;
  const rows = [
    ['mesh', String(sample.mesh)],
    ...(sample.exact ? [['mode', 'exact']] : []),
    ...sample.inputs.map((input, i) => [entry.inputName(i), describeInput(input, sample.arrangements[i])]),
    ...(Object.keys(attrs).length > 0 ? [['attrs', show(attrs)]] : []),
    ...(layout ? [['layout', String(layout)]] : []),
    ...(finding!.plan ? [['plan', finding!.plan]] : []),
  ];
  const width = Math.max(...rows.map(([label]) => label.length));
  return rows.map(([label, text]) => `${label.padEnd(width)}  ${text}`).join('\n');
}

/** It spells the sample out, so that it goes on testing this case when the op's `samples` change. */
function testFor({ entry, options }: Subject, { sample, strands }: Trial): string {
  const { layout: _layout, ...attrs } = sample.attrs;
  const source = (value: unknown): string =>
    inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity, compact: true });
  const needed = (['plugins', 'reference', 'referenceEpsilons', 'budget'] as const).filter(
    (key) => options[key] !== undefined,
  );
  return [
    `test(${source(`${entry.name} is right on ${sample.mesh}`)}, () => {`,
    `  checkOp(${/^[a-z_$][\w$]*$/i.test(entry.name) ? entry.name : 'op'}, {`,
    ...(needed.length > 0 ? [`    ...options, // With ${needed.join(' and ')}.`] : []),
    `    samples: () => (${source({ inputs: sample.inputs, attrs })}),`,
    ...(options.exact === undefined ? [] : [`    exact: ${options.exact},`]),
    ...(options.device === undefined ? [] : [`    device: '${options.device}',`]),
    `    replay: '${encode(strands)}',`,
    '  });',
    '});',
  ].join('\n');
}

export function failureOf(subject: Subject, trial: Trial): Failure {
  const { sample, strands, finding } = trial;
  return {
    kind: finding!.kind,
    problem: finding!.problem,
    description: describeCase(subject.entry, trial),
    ranks: sample.mesh.size,
    shapes: sample.inputs.filter(isSampleTensor).map(({ shape }) => shape),
    replay: encode(strands),
    test: testFor(subject, trial),
  };
}

/** A report as text for a terminal or a log. */
export function formatReport({ op, seed, cases, seconds, coverage, hints, failure }: CheckReport): string {
  const indented = (text: string): string => text.replace(/^/gm, '  ');
  const covered = Object.entries(coverage).map(([feature, count]) => `${feature} ${count}`);
  const summary = indented(`Covered: ${covered.join(', ') || 'nothing'}.`);
  if (!failure) {
    const more = hints.length > MOST_HINTS ? [`... and ${hints.length - MOST_HINTS} more.`] : [];
    const advice = [...hints.slice(0, MOST_HINTS), ...more].map((hint) => indented(`Hint: ${hint}`));
    return [`${op}: ${cases} cases pass in ${seconds.toFixed(2)} s (seed ${seed}).`, summary, ...advice].join('\n');
  }
  if (failure.kind === 'vacuous') return `${op}: ${failure.problem}\n${summary}`;
  return [
    `${op}: ${failure.problem}`,
    indented(failure.description),
    `Found at case ${cases} with seed ${seed}. To run this case alone, pass { replay: '${failure.replay}' }, or --replay ${failure.replay}`,
    `As a test:\n${indented(failure.test)}`,
  ].join('\n\n');
}

/** What a failed check throws. Its message is the report in words. */
export class CheckError extends ShardwiseError {
  override readonly name: string = 'CheckError';

  constructor(readonly report: CheckReport) {
    super('CHECK_FAILED', formatReport(report));
    this.op = report.op;
  }
}
