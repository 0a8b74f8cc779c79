import type { RunEvidence } from '../accounting/evidence.js';
import type { Cause, Gap } from '../accounting/gaps.js';
import { reduce, type Pricer } from '../accounting/reduce.js';
import { sumUsage, withoutCauses, type Usage } from '../accounting/usage.js';
import { compareText, unique } from '../collections.js';

/** A run whose evidence has been reduced. */
export interface Run {
  evidence: RunEvidence;
  usage: Usage;
  gaps: Gap[];
  assumed: string[];
}

/** `all`, or the codes of the blind spots that the user vouches for. */
export type Assumptions = 'all' | ReadonlySet<string>;

export function settleRun(evidence: RunEvidence, assumptions: Assumptions, price: Pricer): Run {
  const isLifted = ({ kind, code }: Cause): boolean =>
    kind === 'blind_spot' && (assumptions === 'all' || assumptions.has(code));
  const own = reduce(evidence.entries, evidence.gaps, price);
  const parts = [own, ...(evidence.reduced ?? [])];
  const gaps = parts.flatMap((part) => part.gaps);
  const whole = parts.length === 1 ? own.usage : sumUsage(parts.map((part) => part.usage));
  const assumed = unique(whole.causes.filter(isLifted).map(({ code }) => code)).sort(compareText);
  return {
    evidence,
    usage: {
      ...(assumed.length > 0 ? withoutCauses(whole, isLifted) : whole),
      harnessEstimates: evidence.harnessEstimates ?? {},
    },
    gaps: gaps.filter((gap) => !isLifted(gap)),
    assumed,
  };
}
