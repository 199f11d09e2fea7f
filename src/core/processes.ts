import { Member } from '../collectives/member.js';
import type { Device } from '../device/device.js';
import { Mesh } from '../layout/mesh.js';
import type { Lockstep } from './lockstep.js';

/** Every process's text, in their order. Collective. */
export function tellProcesses(lockstep: Lockstep, device: Device, op: string, text: string): string[] {
  const { process, processes } = lockstep.transport;
  if (processes === 1) return [text];
  const mesh = Mesh.of({ process: processes });
  const program = new Member(mesh, process, device).tellText(text, mesh.axes);
  return lockstep.run(op, 'redistribute', mesh, [process], [program])[0];
}
