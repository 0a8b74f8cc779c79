/** One call can lie in five of a trial's files, so one form decides and the rest add nothing. */
import type { RunEvidence } from '../../accounting/evidence.js';
import { nullsTotal } from '../../accounting/gaps.js';
import { normalize } from '../../accounting/normalize.js';
import { groupBy } from '../../collections.js';
import { THROUGH_RELAY } from '../atof/link.js';

/** Forms that can prove a total. Logs of different harnesses are different work, and add up. */
const NATIVE_FORMS = ['logs', 'attempt-log', 'atof', 'fabric'];
const DERIVED_FORMS = ['atif', 'otlp', 'provider', 'saved-report'];

export interface Decision {
  runs: RunEvidence[];
  isNative: boolean;
}

export function decide(runs: readonly RunEvidence[]): Decision {
  const byForm = groupBy(runs, formOf);
  const present = (forms: string[]): RunEvidence[][] =>
    forms.map((form) => byForm.get(form) ?? []).filter((group) => group.length > 0);
  const native = present(NATIVE_FORMS);
  if (native.length === 0) return { runs: present(DERIVED_FORMS)[0] ?? [], isNative: false };
  const best = native.reduce((held, next) => (provesMore(next, held) ? next : held));
  return { runs: best, isNative: true };
}

export function isProven(runs: readonly RunEvidence[]): boolean {
  return !runs.some(
    ({ gaps, reduced = [] }) =>
      gaps.some(nullsTotal) || reduced.some(({ usage }) => usage.causes.some(nullsTotal)),
  );
}

function formOf({ harness, labels }: RunEvidence): string {
  if (labels.covers === THROUGH_RELAY) return 'atof';
  return NATIVE_FORMS.includes(harness) || DERIVED_FORMS.includes(harness) ? harness : 'logs';
}

/** A form that looks whole and saw less than another has missed calls that went around it. */
function provesMore(next: RunEvidence[], held: RunEvidence[]): boolean {
  const surplus = tokensSeen(next) - tokensSeen(held);
  return isProven(held) ? surplus > 0 && isProven(next) : surplus >= 0 && isProven(next);
}

function tokensSeen(runs: readonly RunEvidence[]): number {
  return runs
    .flatMap(({ entries, reduced = [] }) => [
      ...entries.map(({ counts, convention }) => normalize(counts, convention).counts),
      ...reduced.map(({ usage }) => usage.observed),
    ])
    .reduce((sum, seen) => sum + (seen.input_tokens ?? 0) + (seen.output_tokens ?? 0), 0);
}
