/** What a module's `forward` may depend on beside its inputs and trained parameters, as it was before one call. */
import type { Tensor } from '../../core/tensor.js';
import { Saved } from '../../tape/saved.js';
import { isParameter, withReplaced, type Field } from '../modules/fields.js';
import type { Module } from '../modules/module.js';

interface Held extends Field<Tensor> {
  readonly version: number;
  /** Of a buffer, for as long as the call may write it or has written it. */
  copy: Tensor | undefined;
}

/** The `training` flags, the frozen parameters and the buffers. */
export class ModuleState {
  readonly #modes: readonly (readonly [Module, boolean])[];
  readonly #held: readonly Held[];

  /** `fields` are the module's tensors that require no gradient. */
  constructor(module: Module, fields: readonly Field<Tensor>[]) {
    this.#modes = module.namedModules().map(([, each]) => [each, each.training]);
    this.#held = fields
      .filter(({ value }) => !value.disposed && !value.isStale)
      .map((field) => ({
        ...field,
        version: field.value.memory.base.version,
        copy: isParameter(field.value) ? undefined : module.sw.keep(field.value.clone()),
      }));
  }

  /** To be called after the call. Drops the copies of what it did not write, and returns guards against later writes. */
  seal(): Saved[] {
    const unwritten = this.#held.filter(({ value, version, copy }) => !copy || value.memory.base.version === version);
    for (const held of unwritten) {
      held.copy?.dispose();
      held.copy = undefined;
    }
    return unwritten.flatMap(({ name, value }) => (value.disposed ? [] : new Saved(name, value.detach())));
  }

  /** Runs `body` in that state, and discards what it does to the buffers. */
  during<Result>(body: () => Result): Result {
    const now = this.#modes.map(([module]) => module.training);
    for (const [module, training] of this.#modes) module.training = training;
    try {
      return withReplaced(this.#held, (_, i) => this.#held[i].copy?.clone() ?? this.#held[i].value, body);
    } finally {
      this.#modes.forEach(([module], i) => (module.training = now[i]));
    }
  }
}
