import type { Tensor } from '../core/tensor.js';
import type { GradientArithmetic } from './arithmetic.js';
import type { Edge } from './node.js';

/** What the parts of the tape need to know of it. */
export interface Recording {
  readonly enabled: boolean;
  readonly inBackward: boolean;
  readonly arithmetic: GradientArithmetic;
  /** Is told of each tensor that a node saves, which belongs to that node alone. */
  readonly onSave: ((saved: Tensor) => void) | undefined;
  /** Runs `body` as a backward pass, which is recorded only for a second derivative. */
  during(createGraph: boolean, body: () => void): void;
  /** Runs `body` with recording on or off. */
  with<T>(enabled: boolean, body: () => T): T;
  /** Where a tensor's gradient goes. */
  edgeOf(tensor: Tensor): Edge | undefined;
}
