/** Makes a child get each request to stop just once, and end with this process, however that is killed. */
import { spawn, type ChildProcess } from 'node:child_process';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** A parent such as npm passes on a signal that the terminal has sent too. Those so close together are one request. */
const ECHO_MILLISECONDS = 1000;
/** Answers each line. Its input ends only when this process has died. */
const WITNESS = 'while read -r line; do echo; done; kill "$0"';

/**
 * A terminal signals the whole group of processes, and `kill` only this one. mpirun takes a second signal as the order to
 * skip all cleaning up, so only the latter kind may be passed on. Node cannot tell them apart, but a witness in the same
 * group can: it dies of the former. Returns the function to call when the child has ended.
 */
export function tether(child: ChildProcess): () => void {
  if (child.pid === undefined) return (): void => undefined;
  let witness: ChildProcess | undefined;
  let signalled = -Infinity;

  const summon = (): void => {
    const own = (witness = spawn('/bin/sh', ['-c', WITNESS, String(child.pid)], { stdio: ['pipe', 'pipe', 'ignore'] }));
    own.stdin.on('error', () => undefined);
    own.on('exit', (_, signal) => {
      if (witness !== own || !signal) return;
      signalled = performance.now();
      summon();
    });
  };
  const passOn = (signal: NodeJS.Signals): void => {
    witness!.stdout!.once('data', () => {
      if (performance.now() - signalled < ECHO_MILLISECONDS) return;
      signalled = performance.now();
      child.kill(signal);
    });
    witness!.stdin!.write('\n');
  };

  summon();
  for (const signal of SIGNALS) process.on(signal, passOn);
  return (): void => {
    for (const signal of SIGNALS) process.off(signal, passOn);
    witness!.kill('SIGKILL');
    witness = undefined;
  };
}
