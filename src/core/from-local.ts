import { mix } from '../collectives/hash.js';
import { Member, type Program } from '../collectives/member.js';
import { agreedError, vote, type Fault } from '../collectives/vote.js';
import type { LocalArray } from '../device/array.js';
import { dtypeCode, DTYPES, type DType } from '../dtype.js';
import { ShardwiseError, show } from '../errors.js';
import { cutsFromLengths } from '../layout/cuts.js';
import type { Layout } from '../layout/layout.js';
import { range, sameItems, sizeOf, type Shape } from '../layout/shape.js';
import { shardedAxes, Spec, type Dim } from '../layout/spec.js';
import { MAX_DIMS } from '../limits.js';
import { announced } from './announce.js';
import { checksumOf } from './checksums.js';
import { marked } from './marks.js';
import { parseData, type TensorData } from './nested.js';
import { Tensor, type Home } from './tensor.js';

interface Report {
  readonly dtype: DType;
  readonly shape: Shape;
}

/** A tensor from each rank's own piece. The ranks tell each other their shapes and checksums, and no data moves. */
export function fromLocal(
  home: Home,
  pieceOf: (rank: number) => TensorData | Tensor,
  layout: Layout,
  dtype?: DType,
): Tensor {
  const { lockstep, device } = home.mover;
  const { mesh } = layout;
  const ranks = lockstep.ranksOf(mesh);

  const used = [...layout.dims.flat(), ...(layout.partial?.axes ?? [])];
  const compares = lockstep.fingerprints ? !mesh.isStandalone || !device.backend.isHost : mesh.sizeOf(used) < mesh.size;

  const read = (rank: number): [LocalArray, number] => {
    const piece = pieceOf(rank);
    if (piece instanceof Tensor && !piece.spec.mesh.isStandalone)
      throw new ShardwiseError('LAYOUT', `the piece is ${piece.spec}. Return data or a standalone tensor.`);
    const array =
      piece instanceof Tensor ? piece.ready().locals[0].clone(dtype) : parseData(device.host, piece, { dtype });
    if (!compares || array.size === 0) return [array, 0];
    return [array, array.device.backend.isHost ? checksumOf(array) : (piece as Tensor).fingerprintIn('fromLocal')];
  };
  const programs = ranks.map(function* (rank): Program<{ spec: Spec; array: LocalArray; fingerprint: number }> {
    const member = new Member(mesh, rank, device).for('bookkeeping');
    let [array, checksum, fault]: [LocalArray?, number?, Fault?] = [];
    try {
      [array, checksum] = read(rank);
    } catch (error) {
      if (!(error instanceof ShardwiseError)) throw error;
      fault = { position: rank, code: error.code, message: `on rank ${rank}, ${error.advice}` };
    }
    const own = array ? [dtypeCode(array.dtype), checksum, array.ndim, ...array.shape] : [-1];
    const told = yield* member.tell(
      range(MAX_DIMS + 3).map((i) => own[i] ?? 0),
      mesh.axes,
    );
    if (told.some(([code]) => code < 0)) yield* vote(member, fault);
    const spec = specFrom(
      layout,
      told.map(([code, , ndim, ...lengths]) => ({ dtype: DTYPES[code], shape: lengths.slice(0, ndim) })),
    );
    const checksums = told.map((numbers) => numbers[1]);
    checkReplicas(spec, checksums);
    return {
      spec,
      array: array!.to(spec.heldDType).reshape(spec.boxOf(rank).shape),
      fingerprint: checksums.reduce(mix, 0),
    };
  });
  const pieces = lockstep.run('fromLocal', 'redistribute', mesh, ranks, programs);
  const { spec, fingerprint } = announced(home.mover, 'fromLocal', mesh, pieces[0]);
  return marked(
    Tensor.owning(
      home,
      spec,
      pieces.map(({ array }) => array),
    ),
    'fromLocal',
    fingerprint,
  );
}

function checkReplicas(spec: Spec, checksums: readonly number[]): void {
  const { mesh, partial, layout } = spec;
  const used = [...shardedAxes(spec), ...(partial?.axes ?? [])];
  const firsts = new Map<number, number>();
  checksums.forEach((checksum, rank) => {
    const piece = mesh.indexOf(rank, used);
    const first = firsts.get(piece) ?? rank;
    firsts.set(piece, first);
    if (checksum === checksums[first]) return;
    throw agreedError({
      position: 0,
      code: 'PROCESSES_DIFFER',
      message: `rank ${first} and rank ${rank} are replicas in ${layout}, but their pieces differ. Give them equal pieces, or shard a dim over the axes along which they differ.`,
    });
  });
}

/** The spec that has these pieces. A nested array without elements, such as `[]`, cannot show its dtype or later dims. */
function specFrom(layout: Layout, reports: readonly Report[]): Spec {
  const { mesh } = layout;
  const refuse = (code: Fault['code'], message: string): never => {
    throw agreedError({ position: 0, code, message });
  };
  const fullest = reports.reduce((best, report) =>
    (Number(sizeOf(report.shape) > 0) - Number(sizeOf(best.shape) > 0) || report.shape.length - best.shape.length) > 0
      ? report
      : best,
  );
  const { dtype, shape } = fullest;
  if (layout.dims.length > shape.length && !mesh.isStandalone) {
    refuse(
      'LAYOUT',
      `layout ${layout} has ${layout.dims.length} dims, but the pieces have ${shape.length}. Give it ${shape.length} at most.`,
    );
  }
  const dims = shape.map((_, d): Dim => {
    const axes = [...(layout.dims[d] ?? [])];
    const lengths = range(mesh.sizeOf(axes)).map(() => 0);
    reports.forEach((report, rank) => {
      const shard = mesh.indexOf(rank, axes);
      lengths[shard] = Math.max(lengths[shard], report.shape[d] ?? 0);
    });
    const cuts = cutsFromLengths(lengths);
    if (layout.cuts[d] && !sameItems(layout.cuts[d], cuts)) {
      refuse(
        'LAYOUT',
        `the pieces cut dim ${d} at ${show(cuts)}, but the layout says ${show(layout.cuts[d])}. Leave its cuts out.`,
      );
    }
    return { axes, cuts };
  });
  const spec = Spec.of([], dtype, mesh.layout()).with({ dims, partial: layout.partial });
  reports.forEach((report, rank) => {
    const wanted = spec.boxOf(rank).shape;
    const blank = sizeOf(report.shape) === 0;
    if (!sameItems(report.shape, blank ? wanted.slice(0, report.shape.length) : wanted)) {
      refuse(
        'SHAPE',
        `rank ${rank} has a piece of shape ${show(report.shape)}, where the others call for ${show(wanted)}. Pieces may differ only along sharded dims.`,
      );
    }
    if (!blank && report.dtype !== dtype)
      refuse('DTYPE', `rank ${rank} has ${report.dtype} data, where another has ${dtype}. Pass dtype.`);
  });
  return spec;
}
