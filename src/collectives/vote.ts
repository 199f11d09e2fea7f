import { ShardwiseError, type ErrorCode } from '../errors.js';
import { scalar } from '../local/create.js';
import type { Member, Program } from './member.js';

/** Bad data that one rank found. */
export interface Fault {
  /** The bad element's row-major position in the global tensor. The lowest one is reported. */
  readonly position: number;
  readonly code: ErrorCode;
  /** Written in global terms, so that it reads the same on every layout. */
  readonly message: string;
}

const agreed = new WeakSet<object>();

/** The error for a fault that every rank is known to report. */
export function agreedError({ code, message }: Fault): ShardwiseError {
  const error = new ShardwiseError(code, message);
  agreed.add(error);
  return error;
}

/** Whether every process throws this error, so that it may be caught and the job goes on. */
export function isAgreed(error: unknown): boolean {
  return agreed.has(error as object);
}

/** If any rank has a fault, every rank throws the one at the lowest position. Without one it costs one round. */
export function* vote(member: Member, fault: Fault | undefined): Program<void> {
  const { device, mesh } = member;
  const own = fault ? Math.min(fault.position, Number.MAX_VALUE) : Infinity;
  const lowest = (yield* member.for('vote').allReduce(scalar(device.host, own, 'float64'), 'min', mesh.axes)).item();
  if (lowest === Infinity) return;

  const texts = yield* member.tellText(fault && Object.is(own, lowest) ? JSON.stringify(fault) : '', mesh.axes);
  throw agreedError(JSON.parse(texts.find(Boolean)!) as Fault);
}
