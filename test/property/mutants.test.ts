/** The checks of the built-in ops can fail: each op here is a real one, with one realistic mistake. */
import { expect, test } from 'vitest';
import type { Site } from '../../src/index.js';
import { oneHot, randperm } from '../../src/plugins/index.js';
import { runCheck } from '../../src/testing/check.js';

test('a oneHot that takes its depth from the local maximum is caught', () => {
  const { failure } = runCheck({ ...oneHot, get_expand_impl: undefined } as typeof oneHot);
  expect(failure?.kind).toMatch(/^(shape|error)$/);
  expect(failure!.ranks).toBe(2);
});

test('a randperm that counts by the local index is caught', () => {
  const fromZero = (site: Site): Site =>
    new Proxy(site, {
      get(target, key: keyof Site) {
        if (key === 'outputs') return [{ ...target.outputs[0], offset: [0] }];
        const member = target[key];
        return typeof member === 'function' ? member.bind(target) : member;
      },
    });
  const mutant: typeof randperm = {
    ...randperm,
    kernel: (inputs, attrs, site) => randperm.kernel(inputs, attrs, fromZero(site)),
  };
  expect(runCheck(mutant).failure).toMatchObject({ kind: 'value', ranks: 2 });
});
