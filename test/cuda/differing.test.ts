import { emulatorEnvironment } from '../emulator/index.js';
import { suitesUnderMpi } from '../st/mpi.js';

await suitesUnderMpi(2, ['../cuda/differing-suite'], { ...(await emulatorEnvironment()), DEVICE: 'cuda' });
