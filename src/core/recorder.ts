import type { Operands } from './operands.js';
import type { RandomState } from './random.js';
import type { Step } from './step.js';
import type { Tensor } from './tensor.js';

/** What the dispatcher needs of the tape. */
export interface Recorder {
  readonly inBackward: boolean;
  /** Whether a call may concern it. Most do not, and this is all that they pay. */
  concerns(step: Step, operands: Operands): boolean;
  /** Runs a call through `execute`, and gives its results their histories. */
  record(
    step: Step,
    operands: Operands,
    execute: () => Tensor | Tensor[],
    random: RandomState | undefined,
  ): Tensor | Tensor[];
}
