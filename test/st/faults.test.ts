import { expect, it } from 'vitest';
import { describeMpi, mpirun } from './mpi.js';

const play = (scene: string) => mpirun(3, ['test/st/faulty-job.js', scene]);

describeMpi('a job with a faulty rank', () => {
  it.each([
    ['throws', /rank 1 failed[^]*the script broke\n +at /],
    ['rejects', /rank 1 failed[^]*the promise broke/],
    ['catches a kernel', /rank 1 failed[^]*the kernel broke/],
    ['leaves', /rank 0, 2: allGather.* in data.*\n +rank 1: exits with code 0/],
    ['leaves with a code', /rank 1: exits with code 7/],
    ['skips a collective', /rank 0, 2: allReduce sum.* in item.*\n +rank 1: allGather.* in data/],
    ['leaves a sub-mesh waiting', /rank [01]: exits/],
    ['waits for another mesh', /collective of another mesh/],
    ['catches bad data on a sub-mesh', /rank 1 failed[^]*numClasses is 3/],
    ['is killed', /signal 9/i],
  ])('ends, and says why, when the rank %s', async (scene, reason) => {
    const { status, stdout, stderr } = await play(scene);
    expect(status).toBeGreaterThan(0);
    expect(stdout + stderr).toMatch(reason);
    expect(stdout).not.toMatch(/caught|finished/);
  });

  it('ends without waiting for ranks that are not communicating', async () => {
    const { status, stdout } = await play('leaves while the others compute');
    expect(status).toBe(7);
    expect(stdout).not.toContain('finished');
  });
});

describeMpi('a job whose ranks agree', () => {
  it('keeps its output and its exit code', async () => {
    const { status, stdout } = await play('sets an exit code');
    expect([status, stdout]).toEqual([5, expect.stringContaining('finished with 0,1,2,3,4,5')]);
  });

  it('is refused MPI in a worker and after its end, and still ends well', async () => {
    const { status, stdout, stderr } = await play('uses MPI where it cannot');
    expect(status, stderr).toBe(0);
    expect(stdout).toMatch(/main thread only[^]*finished with[^]*MPI has shut down/);
  });
});
