/** What a scope needs of a tensor. */
export interface Scoped {
  /** How many holders have asked that no scope dispose of it. */
  holds: number;
  dispose(): void;
}

/** Disposes of the tensors that were made during some stretch of a runtime's work. Scopes nest. */
export class Scopes {
  readonly #made: Scoped[] = [];
  #open = false;

  /** Whether new tensors belong to a scope. */
  get isOpen(): boolean {
    return this.#open;
  }

  note(tensor: Scoped): void {
    if (this.#open) this.#made.push(tensor);
  }

  /** Starts a scope, or with `false` a stretch outside all scopes. Returns what {@link end} needs. */
  begin(open: boolean = true): number {
    const token = 2 * this.#made.length + Number(this.#open);
    this.#open = open;
    return token;
  }

  /** The `results`, and what is held, pass to the scope around it. Without `disposes`, the rest are only forgotten. */
  end(token: number, results: readonly (Scoped | undefined)[], disposes: boolean = true): void {
    const made = this.#made;
    this.#open = (token & 1) === 1;
    let kept = token >> 1;
    if (kept === made.length) return;
    for (const result of results) if (result) result.holds++;
    for (let i = kept; i < made.length; i++) {
      if (made[i].holds === 0) {
        if (disposes) made[i].dispose();
      } else if (this.#open) made[kept++] = made[i];
    }
    for (const result of results) if (result) result.holds--;
    made.length = kept;
  }

  /** Runs `body` as a scope. */
  run<Result>(
    body: () => Result,
    tensorsOf: (result: Result) => readonly (Scoped | undefined)[],
    disposes: boolean = true,
  ): Result {
    const token = this.begin();
    let results: readonly (Scoped | undefined)[] = [];
    try {
      const result = body();
      results = tensorsOf(result);
      return result;
    } finally {
      this.end(token, results, disposes);
    }
  }
}
