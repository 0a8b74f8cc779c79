/**
 * Lists of causes. Each run has several, and thousands of runs have the same few. So each list is
 * made once and shared, and remembers which list it becomes when a cause is added.
 */
import { compareText, getOrCreate } from '../collections.js';
import { isSameKind, type Cause } from './gaps.js';
import { isWithin } from './measures.js';

/** A stored file can name any number of codes. Lists longer than this are not kept. */
const MAX_SHARED = 32;
/** Each order of causes makes new lists, so a program that audits again and again starts afresh. */
const MAX_STEPS = 10_000;

class CauseList {
  readonly #steps = new Map<string, { cause: Cause; next: CauseList }[]>();

  constructor(readonly causes: readonly Cause[]) {}

  with(added: Cause): CauseList {
    for (const { cause, next } of this.#steps.get(added.code) ?? []) {
      if (cause.measures === added.measures && isSameKind(cause, added)) return next;
    }
    const { code, reason, kind, measures } = added;
    const cause = { code, reason, kind, measures };
    const next = this.#merge(cause);
    if (next.causes.length <= MAX_SHARED) {
      getOrCreate(this.#steps, code, () => []).push({ cause, next });
      if (++stepsKept % MAX_STEPS === 0) noCauses = new CauseList([]);
    }
    return next;
  }

  #merge(cause: Cause): CauseList {
    const same = this.causes.find((it) => isSameKind(it, cause));
    if (same && isWithin(cause.measures, same.measures)) return this;
    const merged = { ...cause, measures: cause.measures | (same?.measures ?? 0) };
    const others = this.causes.filter((it) => it !== same);
    return new CauseList([...others, merged].sort(byCode));
  }
}

let noCauses = new CauseList([]);
let stepsKept = 0;

/** One cause for each code, reason and kind, in a fixed order. */
export function mergeCauses(...lists: readonly (readonly Cause[])[]): readonly Cause[] {
  let merged = noCauses;
  for (const causes of lists) for (const cause of causes) merged = merged.with(cause);
  return merged.causes;
}

function byCode(a: Cause, b: Cause): number {
  return (
    compareText(a.code, b.code) || compareText(a.reason, b.reason) || compareText(a.kind, b.kind)
  );
}
