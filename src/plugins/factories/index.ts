export { arange } from './arange.js';
export { empty, full, ones, zeros } from './constant.js';
export { eye } from './eye.js';
export { emptyLike, fullLike, onesLike, zerosLike } from './like.js';
export { linspace } from './linspace.js';
