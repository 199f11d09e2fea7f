export { arange } from './arange.js';
