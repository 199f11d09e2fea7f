import { arg, optionsOf, parseArgument, parseOptions } from '../../core/arguments.js';
import { marked } from '../../core/marks.js';
import type { TensorData } from '../../core/nested.js';
import type { RandomState } from '../../core/random.js';
import { Tensor } from '../../core/tensor.js';
import type { LocalArray } from '../../device/array.js';
import type { Device } from '../../device/device.js';
import type { DType } from '../../dtype.js';
import { ShardwiseError, show, within } from '../../errors.js';
import { checkLayout, type Layout } from '../../layout/layout.js';
import { range } from '../../layout/shape.js';
import { Spec } from '../../layout/spec.js';
import { empty, fromValues } from '../../local/create.js';
import { fillWithPermutation } from '../../plugins/random/randperm.js';
import type { Runtime } from '../../runtime/runtime.js';

/** The order of one epoch: `randperm(size)` drawn at a place in a stream, or without one 0 to `size` - 1. */
export interface Order {
  readonly size: number;
  readonly stream: RandomState | undefined;
}

export interface BatchLoadOptions {
  /** How the rows are dealt out; it may shard only dim 0. Without one the batch is standalone. */
  readonly layout?: Layout | undefined;
  readonly dtype?: DType | undefined;
}

const LOAD_OPTIONS = optionsOf({ layout: arg.passed(), dtype: arg.passed() });
const READ = arg.function('Pass a function from rows to their data');

/** A stretch of an epoch's order. It belongs to no mesh: each rank works out its own rows when they are asked for. */
export class Batch {
  readonly #sw: Runtime;
  readonly #order: Order;

  /** @internal */
  constructor(
    sw: Runtime,
    order: Order,
    /** Counted from 0. */
    readonly epoch: number,
    /** How many rows of the epoch come before it. */
    readonly position: number,
    /** Its number of rows, over all ranks. */
    readonly length: number,
  ) {
    this.#sw = sw;
    this.#order = order;
  }

  /** The numbers of its rows, as an int64 tensor. Does not communicate. */
  indices(layout?: Layout): Tensor {
    return within('indices', () => {
      const { home } = this.#sw;
      const spec = this.#specFor(layout);
      const arrays = home.mover.lockstep
        .ranksOf(spec.mesh)
        .map((rank) => this.#rowsOf(spec, rank, home.mover.deviceOf(spec.mesh, rank)));
      const { size, stream } = this.#order;
      return marked(Tensor.owning(home, spec, arrays), 'indices', [this.position, size], stream);
    });
  }

  /**
   * The batch's data. `read` is given the rows of one rank of this process, which may be none, and returns one item for
   * each, in that order. Collective, though no data moves.
   * @example batch.load((rows) => rows.map((row) => images[row]), { layout: mesh.layout('dp') })
   */
  load(read: (rows: number[]) => TensorData | Tensor, options: BatchLoadOptions = {}): Tensor {
    return within('load', () => {
      parseOptions(options, LOAD_OPTIONS);
      parseArgument('read', read, READ);
      const spec = this.#specFor(options.layout);
      // Embedded replicas share one reading, so they agree even if `read` augments at random.
      const pieces = new Map<number, TensorData | Tensor>();
      const pieceOf = (rank: number): TensorData | Tensor => {
        const shard = spec.mesh.indexOf(rank, spec.dims[0].axes);
        if (!pieces.has(shard)) {
          const rows = Array.from(this.#rowsOf(spec, rank, this.#sw.home.device.host).read('int64'), Number);
          pieces.set(shard, checkPiece(read(rows.slice()), rows.length));
        }
        return pieces.get(shard)!;
      };
      const data = this.#sw.fromLocal(pieceOf, { layout: spec.layout, dtype: options.dtype });
      const { size, stream } = this.#order;
      return marked(data, 'load', [data.memory.fingerprint, this.position, size], stream);
    });
  }

  #specFor(layout: Layout | undefined): Spec {
    if (layout !== undefined && (checkLayout(layout).partial || layout.dims.slice(1).some((axes) => axes.length > 0))) {
      throw new ShardwiseError(
        'LAYOUT',
        `layout is ${layout}, but a batch is dealt out by whole rows. Shard only dim 0, and redistribute afterwards.`,
      );
    }
    const byRows = layout?.dims.length ? layout.mesh.layout(layout.dims[0]) : layout;
    const spec = Spec.of([this.length], 'int64', layout?.cuts[0] ? byRows!.withCuts(0, layout.cuts[0]) : byRows);
    this.#sw.home.mover.checkFits(spec);
    return spec;
  }

  #rowsOf(spec: Spec, rank: number, device: Device): LocalArray {
    const { size, stream } = this.#order;
    const { offset, shape } = spec.boxOf(rank);
    const first = this.position + offset[0];
    if (stream) return fillWithPermutation(empty(device, shape, 'int64'), size, first, stream);
    const rows = range(shape[0]).map((i) => first + i);
    return fromValues(device, rows, shape, 'int64');
  }
}

function checkPiece(piece: TensorData | Tensor, rows: number): TensorData | Tensor {
  const items = piece instanceof Tensor ? piece.shape[0] : (piece as ArrayLike<unknown> | undefined)?.length;
  if (items === rows) return piece;
  throw new ShardwiseError('SHAPE', `read returned ${show(piece)} for ${rows} row(s). Return one item for each row.`);
}
