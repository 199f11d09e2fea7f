export { gather, indexSelect } from './gather.js';
export { indexAdd, indexAdd_ } from './index-add.js';
export { oneHot } from './one-hot.js';
export { scatter, scatter_, scatterAdd, scatterAdd_ } from './scatter.js';
