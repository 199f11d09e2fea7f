export { clone, contiguous } from './clone.js';
export { broadcastTo, expand, expandAs } from './expand.js';
export { movedim, mT, permute, swapaxes, T, t, transpose } from './permute.js';
export { flatten, reshape, reshape_, squeeze, unflatten, unsqueeze, view } from './reshape.js';
export { select, selectEach, unbind } from './select.js';
export { narrow, slice } from './slice.js';
export { chunk, hsplit, split, splitAt, tensorSplit, vsplit } from './split.js';
export { unslice } from './unslice.js';
