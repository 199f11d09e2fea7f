import { expect, it } from 'vitest';
import { compileWithNvrtc, describeToolkit } from './toolkit.js';

describeToolkit('the real NVRTC', ['libnvrtc.so'], () => {
  it('compiles a kernel', async () => {
    await expect(compileWithNvrtc([['copy', 'sw::move<uint32_t>']])).resolves.toBeUndefined();
  });

  it('gives its own log for each kernel that it refuses', async () => {
    const compiled = compileWithNvrtc([
      ['copy', 'sw::noSuchKernel'],
      ['copy', 'sw::move<NoSuchType>'],
    ]);
    await expect(compiled).rejects.toThrow(/has no member "noSuchKernel"[^]*identifier "NoSuchType" is undefined/);
  });
});
