export type { Budget, BudgetedCall, CheckOptions, CheckReport, Failure, Reference } from './options.js';
