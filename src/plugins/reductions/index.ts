export { max, min } from './extremes.js';
export { sum } from './sum.js';
