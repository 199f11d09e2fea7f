/**
 * Checks that ranks agree on a round without comparing them pair by pair. Each adds a hash for all that it gives and
 * subtracts one for all that it expects, so the total over the ranks is zero exactly when everything has a partner.
 */
import { itemSize } from '../dtype.js';
import { ShardwiseError, show } from '../errors.js';
import { allReduceShare } from '../layout/route.js';
import { dtypeCode, type LocalArray } from '../local/array.js';
import type { Message, Request, Round } from './transport.js';

/** A request's share of the total, then the bytes that it receives from other ranks. Doubles sum both exactly enough. */
export type Header = readonly [balance: number, bytes: number];

function mix(hash: number, value: number): number {
  const x = Math.imul(hash ^ value ^ (value / 2 ** 32), 0x9e3779b1) + 0x7f4a7c15;
  return Math.imul(x ^ (x >>> 15), 0x85ebca6b) ^ (x >>> 13);
}

function mixText(hash: number, text: string): number {
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash, 31) + text.charCodeAt(i);
  return mix(hash, text.length);
}

function mixArray(hash: number, { dtype, shape }: LocalArray): number {
  return shape.reduce(mix, mix(hash, dtypeCode(dtype)));
}

function bytesOf(array: LocalArray): number {
  return array.size * itemSize(array.dtype);
}

/** Cancels around a ring of ranks if they all have the same hash. */
export function ringBalance(hash: number, rank: number, next: number): number {
  return mix(hash, rank) - mix(hash, next);
}

export function headerOf({ op, sequence }: Round, { collective, rank, axes, members }: Request, ranks: number): Header {
  const common = axes.reduce(
    mixText,
    mixText(mixText(sequence, op), collective.kind + ('op' in collective ? collective.op : '')),
  );
  const index = members.indexOf(rank);
  const around = (hash: number): number => ringBalance(hash, rank, members[(index + 1) % members.length]);
  const own = (array: LocalArray, expected: LocalArray): number => mixArray(rank, array) - mixArray(rank, expected);
  const balance = ringBalance(common, rank, (rank + 1) % ranks);
  switch (collective.kind) {
    case 'allReduce':
      return [
        balance + around(mixArray(1, collective.input)),
        bytesOf(collective.input) * allReduceShare(members.length),
      ];
    case 'reduceScatter':
      return [
        balance + around(collective.inputs.reduce(mixArray, 2)) + own(collective.output, collective.inputs[index]),
        bytesOf(collective.output) * (members.length - 1),
      ];
    case 'allGather':
      return [
        balance + around(collective.outputs.reduce(mixArray, 3)) + own(collective.input, collective.outputs[index]),
        collective.outputs.reduce((sum, array, i) => sum + (i === index ? 0 : bytesOf(array)), 0),
      ];
    case 'broadcast':
      return [
        balance + around(mixArray(collective.root, collective.array)),
        index === collective.root ? 0 : bytesOf(collective.array),
      ];
    case 'barrier':
      return [balance, 0];
    default: {
      const given = collective.sends.reduce(
        (sum, { peer, array }) => sum + mixArray(mix(mix(4, rank), peer), array),
        0,
      );
      const expected = collective.receives.reduce(
        (sum, { peer, array }) => sum + mixArray(mix(mix(4, peer), rank), array),
        0,
      );
      const bytes = collective.receives.reduce((sum, { peer, array }) => sum + (peer === rank ? 0 : bytesOf(array)), 0);
      return [balance + given - expected, bytes];
    }
  }
}

/** A request in words: equal for ranks that agree on a collective of equal shapes. */
export function describeRequest({ collective, axes, purpose }: Request): string {
  const typed = (array: LocalArray): string => array.dtype + show(array.shape);
  const list = (messages: readonly Message[]): string =>
    messages.map(({ peer, array }) => `${peer}: ${typed(array)}`).join(', ');
  const over = `over ${show(axes)}`;
  if (purpose === 'vote') return 'a vote';
  switch (collective.kind) {
    case 'allReduce':
      return `allReduce ${collective.op} of ${typed(collective.input)} ${over}`;
    case 'reduceScatter':
      return `reduceScatter ${collective.op} of ${collective.inputs.map(typed).join(', ')} ${over}`;
    case 'allGather':
      return `allGather of ${typed(collective.input)} into ${collective.outputs.map(typed).join(', ')} ${over}`;
    case 'broadcast':
      return `broadcast of ${typed(collective.array)} from member ${collective.root} ${over}`;
    case 'barrier':
      return `barrier ${over}`;
    default:
      return `${collective.kind} ${over} that sends {${list(collective.sends)}} and receives {${list(collective.receives)}}`;
  }
}

/** The error for ranks that do different things; `doings` has one text per rank. */
export function mismatch(doings: readonly string[]): ShardwiseError {
  const ranksByDoing = new Map<string, number[]>();
  doings.forEach((doing, rank) => ranksByDoing.get(doing)?.push(rank) ?? ranksByDoing.set(doing, [rank]));
  const lines = [...ranksByDoing].slice(0, 8).map(([doing, ranks]) => {
    const more = ranks.length > 8 ? ` and ${ranks.length - 8} more` : '';
    return `  rank ${ranks.slice(0, 8).join(', ')}${more}: ${doing}`;
  });
  return new ShardwiseError(
    'COLLECTIVE_MISMATCH',
    `the ranks disagree about a collective.\n${lines.join('\n')}\n` +
      'Every rank must make the same calls in the same order, whatever data it holds.',
  );
}
