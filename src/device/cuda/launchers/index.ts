import { CHECKS } from './checks.js';
import { COPIES } from './copy.js';

/** The host's side of every kernel. */
export const LAUNCHERS = {
  ...CHECKS,

  ...COPIES,
};
