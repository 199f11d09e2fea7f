export { rowSquares } from './squares.js';
export { adamStep, sgdStep } from './steps.js';
