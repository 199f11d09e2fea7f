import { createRuntime } from '../index.js';

/** Whether two ranks get a sum right, which takes the kernels and the transport. */
export function sumsAcrossRanks(transport: 'embedded' | 'mpi'): boolean {
  const sw = createRuntime({ transport });
  const x = sw.tensor([1, 2, 4], { layout: sw.mesh({ rank: 2 }).layout('rank') });
  return sw.call('sum', [x]).item() === 7;
}
