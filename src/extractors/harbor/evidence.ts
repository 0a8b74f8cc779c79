/** One call can lie in five of a trial's files, so one form decides and the rest add nothing. */
import type { RunEvidence } from '../../accounting/evidence.js';
import { groupBy } from '../../collections.js';
import { stateOfRuns, tokensSeen } from '../runs.js';

/** Forms that can prove a total. Logs of different harnesses are different work, and add up. */
const NATIVE_FORMS = ['logs', 'atof', 'fabric'];
const DERIVED_FORMS = ['atif', 'otlp', 'provider'];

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
  return stateOfRuns(runs) === 'exact';
}

function formOf({ harness, labels }: RunEvidence): string {
  // An attempt log has already taken in the traces that it repeats.
  if (labels.recorder !== undefined) return 'logs';
  if (labels.scope === 'relay') return 'atof';
  return NATIVE_FORMS.includes(harness) || DERIVED_FORMS.includes(harness) ? harness : 'logs';
}

/** A form that looks whole and saw less than another has missed calls that went around it. */
function provesMore(next: RunEvidence[], held: RunEvidence[]): boolean {
  const surplus = totalSeen(next) - totalSeen(held);
  return isProven(held) ? surplus > 0 && isProven(next) : surplus >= 0 && isProven(next);
}

function totalSeen(runs: readonly RunEvidence[]): number {
  const [input, output] = tokensSeen(runs);
  return input + output;
}
