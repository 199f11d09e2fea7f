/**
 * Frees what a call allocated on its way, as soon as the call ends. Calls are synchronous and nest, so one stack serves
 * all runtimes.
 */

interface Temporary {
  /** Set if it has become part of a tensor. */
  readonly owner: object | undefined;
  release(): void;
}

const made: Temporary[] = [];
let noting = false;
let depth = 0;
let pending: (() => void)[] = [];

export function noteTemporary(storage: Temporary): void {
  if (noting) made.push(storage);
}

/** Runs `action` when the outermost call ends. */
export function atEndOfCall(action: () => void): void {
  pending.push(action);
}

/** Starts a call, and returns what {@link endCall} needs. Without `frees`, its storages are left to the collector. */
export function beginCall(frees: boolean): number {
  const token = 2 * made.length + Number(noting);
  noting = frees;
  depth++;
  return token;
}

export function endCall(token: number): void {
  noting = (token & 1) === 1;
  let kept = token >> 1;
  if (kept < made.length) {
    for (let i = kept; i < made.length; i++) {
      if (!made[i].owner) made[i].release();
      // A kernel's own call hands its results back as plain arrays, which may be temporaries of the outer call.
      else if (noting) made[kept++] = made[i];
    }
    made.length = kept;
  }
  if (--depth > 0 || pending.length === 0) return;
  const actions = pending;
  pending = [];
  for (const action of actions) action();
}

/** Runs `body`, and frees the storages that it allocated and that no tensor owns. */
export function freeingTemporaries<Result>(body: () => Result): Result {
  const token = beginCall(true);
  try {
    return body();
  } finally {
    endCall(token);
  }
}

/** Runs `body`, whose storages outlive the call around it. */
export function keepingStorages<Result>(body: () => Result): Result {
  const token = beginCall(false);
  try {
    return body();
  } finally {
    endCall(token);
  }
}
