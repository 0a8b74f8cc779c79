/** Joins what several records state about one thing. */
import type { Counts } from '../../accounting/counts.js';
import type { Call } from './call.js';

/** Fills in each member that `into` lacks, from the first copy that states it. */
export function fillIn<Copy extends object>(into: Copy, copies: readonly Copy[]): Copy {
  for (const copy of copies) {
    for (const key in copy) if (copy[key] !== undefined) into[key] ??= copy[key];
  }
  return into;
}

/** Give the best copy first. */
export function mergeCalls(copies: readonly Call[]): Call {
  const call = fillIn<Call>({}, copies);
  for (const { counts, frames } of copies) {
    if ((frames?.length ?? 0) > (call.frames?.length ?? 0)) call.frames = frames;
    if (counts && call.counts && disagree(counts, call.counts)) call.copiesDiffer = true;
  }
  return call;
}

export function disagree(a: Counts, b: Counts): boolean {
  return (['input_tokens', 'output_tokens'] as const).some(
    (field) => a[field] !== null && b[field] !== null && !Object.is(a[field], b[field]),
  );
}
