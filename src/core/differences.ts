/** Finds out why the ranks' fingerprints differ, by going back together through the calls that made them. */
import { listRanks } from '../collectives/agreement.js';
import { ShardwiseError, show } from '../errors.js';
import { REMEMBERED_CALLS, type Fingerprints, type Kind } from './fingerprints.js';

/** Gives each rank of an exchange what all of them pass, in their order. */
export type Tell = <Value>(value: Value) => Value[];

/** A call, as one rank tells it to the others. */
interface Account {
  readonly op: string;
  readonly hash: number;
  readonly attrs: string;
  readonly result: number;
  readonly stream: string;
  readonly inputs: readonly { readonly name: string; readonly kind: Kind; readonly value: string }[];
}

const SAME_CALLS = 'Make the same calls in the same order in every process';
const SAME_DRAWS = 'Seed every process alike, and make the same draws in each: shards differ by themselves';
const SAME_VALUES =
  "Give every process the same values and read them in the same order, or make a tensor of each rank's own with fromLocal";

function accountOf(fingerprints: Fingerprints, fingerprint: number): Account | null {
  const making = fingerprints.find(fingerprint);
  if (!making) return null;
  const { maker, result, stream, inputs } = making;
  const attrs = Object.entries(maker.attrs ?? {}).filter(([key, value]) => key !== 'layout' && value !== undefined);
  return {
    op: maker.name,
    hash: maker.hash,
    attrs: attrs.length > 0 ? ` with ${show(Object.fromEntries(attrs))}` : '',
    result,
    stream: stream ? `seed ${stream.seed} and offset ${stream.offset}` : '',
    inputs: inputs.map(({ kind, value }, i) => ({
      name: maker.entry?.inputName(i) ?? 'the data',
      kind,
      value: show(value),
    })),
  };
}

function nameOf(account: Account | null): string {
  if (!account) return 'a call that is not on record';
  return `${account.result > 0 ? `result ${account.result} of ` : ''}${account.op}${account.attrs}`;
}

/** What differs in two ranks' accounts, or else the input to go on with. */
function compare([a, b]: readonly (Account | null)[], [first, second]: readonly number[]): string | number {
  const each = (one: string, other: string): string => `${one} on rank ${first}, but ${other} on rank ${second}`;
  if (!a && !b) return 'The cause lies too many calls back. Run with SHARDWISE_DEBUG=1 to stop where it arises';
  if (!a || !b || nameOf(a) !== nameOf(b))
    return `It comes ${each(`from ${nameOf(a)}`, `from ${nameOf(b)}`)}. ${SAME_CALLS}`;
  if (a.stream !== b.stream) return `The random stream of ${a.op} has ${each(a.stream, b.stream)}. ${SAME_DRAWS}`;

  const odd = [...a.inputs.keys()].filter(
    (i) => a.inputs[i].kind === b.inputs[i]?.kind && a.inputs[i].value !== b.inputs[i].value,
  );
  // An input that is itself the cause is nearer than what an earlier step did to another.
  const cause = odd.find((i) => a.inputs[i].kind !== 'tensor');
  if (cause !== undefined) {
    const { name, kind, value } = a.inputs[cause];
    const how =
      kind === 'number'
        ? `is ${each(value, b.inputs[cause].value)}`
        : `differs between rank ${first} and rank ${second}`;
    return `In ${a.op}, ${name} ${how}. ${SAME_VALUES}`;
  }
  if (odd.length > 0 && a.hash === b.hash) return odd[0];
  const what = a.hash === b.hash ? 'other views of a tensor' : 'other shapes, layouts or attributes';
  return `Rank ${first} and rank ${second} gave ${a.op} ${what}. ${SAME_CALLS}`;
}

/** All ranks of an exchange call it when only their subjects differ, and get the same error. `ranks` are their numbers. */
export function explainDifference(fingerprints: Fingerprints, ranks: readonly number[], tell: Tell): ShardwiseError {
  const subjects = tell(fingerprints.subject);
  const odd = [...subjects.keys()].filter((i) => subjects[i] !== subjects[0]);
  let [fingerprint, found]: [number, string | number] = [fingerprints.subject, 0];
  for (let depth = 0; typeof found === 'number'; depth++) {
    const own = depth < REMEMBERED_CALLS ? accountOf(fingerprints, fingerprint) : null;
    const accounts = tell(own);
    found = compare([accounts[0], accounts[odd[0]]], [ranks[0], ranks[odd[0]]]);
    if (typeof found === 'number') fingerprint = Number(own?.inputs[found]?.value);
  }
  const others = listRanks(odd.map((i) => ranks[i]));
  return new ShardwiseError(
    'PROCESSES_DIFFER',
    `rank ${ranks[0]} and ${others} do not mean the same tensor. ${found}.`,
  );
}
