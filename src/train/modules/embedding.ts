import { arg, checkArguments, expectArgument, optionsOf, parseOptions } from '../../core/arguments.js';
import type { Tensor } from '../../core/tensor.js';
import type { DType } from '../../dtype.js';
import { within } from '../../errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { normal_ } from './init.js';
import { Module } from './module.js';
import { parameter } from './parameter.js';
import { amend, zeroRow } from './unwritten.js';

export interface EmbeddingOptions {
  /** A row that starts as zeros and gets no gradient. */
  readonly paddingIdx?: number | undefined;
  /** Divides a row's gradient by how often the global batch uses it. */
  readonly scaleGradByFreq?: boolean | undefined;
  readonly dtype?: DType | undefined;
}

const OPTIONS = optionsOf({
  paddingIdx: arg.int.optional(),
  scaleGradByFreq: arg.flag.default(false),
  dtype: arg.passed<DType>(),
});

/** A table with a row for each index, at first standard normal. */
export class Embedding extends Module {
  /** `[numEmbeddings, embeddingDim]` */
  weight: Tensor;
  readonly #attrs: EmbeddingOptions;

  constructor(sw: Runtime, numEmbeddings: number, embeddingDim: number, options: EmbeddingOptions = {}) {
    super(sw);
    [this.weight, this.#attrs] = within('Embedding', (): [Tensor, EmbeddingOptions] => {
      const { paddingIdx: row, scaleGradByFreq, dtype } = parseOptions(options, OPTIONS);
      checkArguments({ numEmbeddings, embeddingDim }, arg.count);
      const isRow = row === undefined || (row >= -numEmbeddings && row < numEmbeddings);
      expectArgument('paddingIdx', row, isRow, `Name one of the ${numEmbeddings} rows, or leave it out`);
      const weight = normal_(parameter(sw, [numEmbeddings, embeddingDim], { dtype }));
      if (row !== undefined) amend(weight, zeroRow(row < 0 ? row + numEmbeddings : row));
      return [weight, { paddingIdx: row, scaleGradByFreq }];
    });
  }

  forward(input: Tensor): Tensor {
    return this.sw.embedding(input, this.weight, this.#attrs);
  }
}
