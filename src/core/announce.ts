/** Tells the processes outside a sub-mesh what only its data could decide. */
import { Member } from '../collectives/member.js';
import type { Mesh } from '../layout/mesh.js';
import { Spec, type SpecFields } from '../layout/spec.js';
import type { Mover } from './mover.js';

/** In every process, the spec that those inside `mesh` have. For a sub-mesh the whole job meets here. */
export function announced({ lockstep, device }: Mover, op: string, mesh: Mesh, spec: Spec | undefined): Spec {
  if (mesh.ranksKey === '') return spec!;
  const { whole } = mesh;
  const root = mesh.globalRank(0);
  const ranks = lockstep.ranksOf(whole);
  const programs = ranks.map((rank) =>
    new Member(whole, rank, device).tellText(
      rank === root ? JSON.stringify({ ...spec, mesh: undefined }) : '',
      whole.axes,
    ),
  );
  const [heard] = lockstep.run(op, 'compute', whole, ranks, programs);
  return Spec.checked({ ...(JSON.parse(heard[root]) as SpecFields), mesh });
}
