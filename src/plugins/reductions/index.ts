export { max, min } from './extremes.js';
export { spread } from './spread.js';
export { sum } from './sum.js';
