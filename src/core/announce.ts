/** Tells the processes outside a sub-mesh what only its data could decide. */
import { Member, type Program } from '../collectives/member.js';
import type { Mesh } from '../layout/mesh.js';
import { Spec, type SpecFields } from '../layout/spec.js';
import { empty, fromValues, scalar } from '../local/create.js';
import type { Mover } from './mover.js';

/** In every process, the spec that those inside `mesh` have. For a sub-mesh the whole job meets here. */
export function announced({ lockstep, device }: Mover, op: string, mesh: Mesh, spec: Spec | undefined): Spec {
  if (mesh.ranksKey === '') return spec!;
  const { whole } = mesh;
  const root = mesh.globalRank(0);
  const ranks = lockstep.ranksOf(whole);
  const programs = ranks.map(function* (rank): Program<string> {
    const member = new Member(whole, rank, device).for('bookkeeping');
    const text = Buffer.from(rank === root ? JSON.stringify({ ...spec, mesh: undefined }) : '');
    const length = yield* member.broadcast(scalar(device, text.length, 'float64'), root, whole.axes);
    const shape = [Number(length.item())];
    const own = rank === root ? fromValues(device, text, shape, 'uint8') : empty(device, shape, 'uint8');
    return Buffer.from((yield* member.broadcast(own, root, whole.axes)).read('uint8')).toString();
  });
  const [heard] = lockstep.run(op, 'compute', whole, ranks, programs);
  return Spec.checked({ ...(JSON.parse(heard) as SpecFields), mesh });
}
