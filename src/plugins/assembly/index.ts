export { cat, stack } from './cat.js';
export { flip } from './flip.js';
export { pad } from './pad.js';
export { repeat, repeatDims, tile } from './repeat.js';
export { roll, rollDims } from './roll.js';
export { selectScatter, sliceScatter } from './slice-scatter.js';
export { tril, tril_, triu, triu_ } from './triangle.js';
