export type {
  Figures,
  ModelUsage,
  PerModelUsage,
  UsageGap,
} from './accounting/model-usage-schema.js';
export type { State } from './accounting/tally.js';
export type { Call } from './analysis/calls.js';
export type { Grouping } from './analysis/group.js';
export type {
  Finding,
  GapSummary,
  Group,
  Report,
  RunReport,
  Subtotal,
} from './analysis/report-schema.js';
export { InputError } from './errors.js';
export { audit, type AuditOptions } from './pipeline/audit.js';
export { listCalls, type CallList } from './pipeline/calls.js';
export { explainCode, gapCodes, type GapCode } from './pipeline/gap-codes.js';
export type { Progress } from './pipeline/scan-paths.js';
