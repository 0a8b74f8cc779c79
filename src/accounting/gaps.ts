import { EVERYTHING, TOTAL, type MeasureSet } from './measures.js';

export const GAP_REASONS = ['unfinished_work', 'missing_usage', 'scope_unverified'] as const;
export type GapReason = (typeof GAP_REASONS)[number];

/** A loss is shown by the files, a blind spot cannot be ruled out, and unreported is never stated. */
export const GAP_KINDS = ['loss', 'blind_spot', 'unreported'] as const;
export type GapKind = (typeof GAP_KINDS)[number];

export interface GapDefinition {
  reason: GapReason;
  kind: GapKind;
  /** What the gap nulls, unless its finder says otherwise. The default is everything. */
  measures?: MeasureSet;
  /** One plain sentence on what happened. */
  summary: string;
  /** The next step: the file to add, the code to assume, or how to record next time. */
  remedy: string;
}

export interface Place {
  file: string;
  line: number;
}

/** Why some measures are unknown. */
export interface Cause {
  code: string;
  reason: GapReason;
  kind: GapKind;
  measures: MeasureSet;
}

/** A cause, with the place that shows it. */
export interface Gap extends Cause, Place {
  /** Set only if the gap can be no other model's. */
  model?: string;
  /** Ids, names and figures that help to act on it. Never prompt or tool text. */
  detail?: string;
}

export interface GapTable<Code extends string = string> {
  definitions: Readonly<Record<Code, GapDefinition>>;
  cause(code: Code, measures?: MeasureSet): Cause;
  at(code: Code, place: Place, extra?: Partial<Pick<Gap, 'measures' | 'model' | 'detail'>>): Gap;
}

/** Codes are part of the public interface: users write them in `--assume`. */
export function defineGaps<Code extends string>(
  definitions: Record<Code, GapDefinition>,
): GapTable<Code> {
  const cause = (code: Code, measures = definitions[code].measures ?? EVERYTHING): Cause => {
    const { reason, kind } = definitions[code];
    return { code, reason, kind, measures };
  };
  const at: GapTable<Code>['at'] = (code, { file, line }, extra) => {
    const { reason, kind, measures } = cause(code, extra?.measures);
    return { code, reason, kind, measures, file, line, model: extra?.model, detail: extra?.detail };
  };
  return { definitions, cause, at };
}

/** They may differ in what they null. A saved report can give a code another reason or kind. */
export function isSameKind(a: Cause, b: Cause): boolean {
  return a.code === b.code && a.reason === b.reason && a.kind === b.kind;
}

export function nullsTotal(cause: Cause): boolean {
  return (cause.measures & TOTAL) !== 0;
}

/** All that these causes null. */
export function measuresOf(causes: readonly Cause[]): MeasureSet {
  let set = 0;
  for (const { measures } of causes) set |= measures;
  return set;
}
