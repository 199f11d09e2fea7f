/** Tells the processes outside a sub-mesh what only its data could decide. */
import { Member } from '../collectives/member.js';
import type { Mesh } from '../layout/mesh.js';
import { Spec, type SpecFields } from '../layout/spec.js';
import type { Mover } from './mover.js';

interface Made {
  readonly spec: Spec;
  readonly fingerprint?: number | undefined;
}

/** In every process, what those inside `mesh` have made. For a sub-mesh the whole job meets here. */
export function announced({ lockstep, device }: Mover, op: string, mesh: Mesh, made: Made | undefined): Made {
  if (mesh.ranksKey === '') return made!;
  const { whole } = mesh;
  const root = mesh.globalRank(0);
  const ranks = lockstep.ranksOf(whole);
  const programs = ranks.map((rank) =>
    new Member(whole, rank, device).tellText(
      rank === root ? JSON.stringify([{ ...made!.spec, mesh: undefined }, made!.fingerprint ?? 0]) : '',
      whole.axes,
    ),
  );
  const [heard] = lockstep.run(op, 'compute', whole, ranks, programs);
  const [fields, fingerprint] = JSON.parse(heard[root]) as [SpecFields, number];
  return { spec: Spec.checked({ ...fields, mesh }), fingerprint };
}
