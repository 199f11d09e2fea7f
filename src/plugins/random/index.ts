export { randperm } from './randperm.js';
