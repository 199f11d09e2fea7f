// A job on GPUs whose NCCL goes wrong on rank 1: in the emulator's mode that the first argument names, from the moment
// that the second names.
import { createRuntime } from 'shardwise';

const [mode, moment] = process.argv.slice(2);
const odd = (process.env.OMPI_COMM_WORLD_RANK ?? process.env.PMI_RANK) === '1';
const spoil = () => odd && (process.env.SHARDWISE_EMULATOR_NCCL = mode);
const spread = (sw) => sw.tensor([1, 2, 3, 4, 5], { layout: sw.mesh({ a: sw.processes }).layout('a') });

// Only the wait that is to fail has a short timeout, since the others may be slow on a busy machine.
createRuntime();
const hurried = () => createRuntime({ device: 'cuda', timeout: ['hang', 'stall'].includes(mode) ? 4 : undefined });
if (moment === 'the trial') {
  spoil();
  hurried();
}
const sw = createRuntime({ device: 'cuda' });
console.log(JSON.stringify({ ...sw.interconnect, values: [...spread(sw).data()] }));

if (moment === 'an exchange') {
  const x = spread(hurried());
  spoil();
  console.log(`finished with ${x.data()}`);
}
// Nobody reads this, so it is still queued as the script ends.
spread(sw).full();
