export type {
  Bounds,
  CostByClass,
  Figures,
  ModelUsage,
  PerModelUsage,
  Range,
  UsageGap,
} from './accounting/model-usage-schema.js';
export type { State } from './accounting/tally.js';
export type { ArmSummary, Metric, Rewards } from './analysis/arm.js';
export type { Basis, Provenance } from './analysis/basis.js';
export type { Blame, RunFinding, RunStanding } from './analysis/blame.js';
export type { Call, RunCalls } from './analysis/calls.js';
export {
  check,
  exitStatus,
  type CheckResult,
  type CheckRules,
  type Limit,
} from './analysis/check.js';
export {
  compare,
  compareGroups,
  type Arm,
  type CompareOptions,
  type CompareResult,
} from './analysis/compare.js';
export type { Comparison, Factors, Verdict } from './analysis/comparison.js';
export type {
  CacheMiss,
  Compaction,
  ContextPoint,
  ContextSource,
} from './analysis/conversation.js';
export type { Disagreement } from './analysis/disagreements.js';
export type { Field, Reading } from './analysis/figure.js';
export type { Grouping, Groupings } from './analysis/group.js';

export type {
  Finding,
  GapSummary,
  Group,
  Report,
  RunReport,
  Subtotal,
} from './analysis/report-schema.js';
export type { RunDetail, RunGap } from './analysis/run-detail.js';
export type { RunList, RunListOptions, RunOrder, RunRow } from './analysis/run-list.js';
export { InputError } from './errors.js';
export { archive, type ArchiveOptions, type ArchiveResult } from './collect/archive.js';
export { audit, type AuditOptions } from './pipeline/audit.js';
export { listCalls, type CallList } from './pipeline/calls.js';
export { explainCode, gapCodes, type GapCode } from './pipeline/gap-codes.js';
export { listRuns, showRun } from './pipeline/runs.js';
export type { Progress } from './pipeline/scan-paths.js';
