/** Every built-in op, listed once. After a change here, run `npm run generate`. */
export { arange } from './arange.js';
export { add, mul } from './arithmetic.js';
export { max, min } from './extremes.js';
export { oneHot } from './one-hot.js';
export { randperm } from './randperm.js';
export { flatten, reshape, reshape_, squeeze, unflatten, unsqueeze } from './reshape.js';
export { sum } from './sum.js';
