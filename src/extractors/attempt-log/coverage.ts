/** Compares a harness's own trace with what a recorder saw on the wire. */
import { plus } from '../../accounting/counts.js';
import { placeOfRun, type Entry, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { normalize } from '../../accounting/normalize.js';
import { groupBy } from '../../collections.js';
import { attemptGaps } from './gaps.js';

/** Input and output in the contract's terms. What is not stated counts as nothing. */
export interface Size {
  input: number;
  output: number;
}

export function sizeOf(entries: readonly Entry[]): Size {
  return sumSizes(
    entries.map(({ counts, convention }) => {
      const { input_tokens, output_tokens } = normalize(counts, convention).counts;
      return {
        input: (input_tokens ?? counts.input_tokens) || 0,
        output: (output_tokens ?? counts.output_tokens) || 0,
      };
    }),
  );
}

/** A run's entries, and the usage that its source had already reduced. */
export function sizeOfRun({ entries, reduced = [] }: RunEvidence): Size {
  const more = reduced.map(({ usage: { observed } }) => ({
    input: observed.input_tokens ?? 0,
    output: observed.output_tokens ?? 0,
  }));
  return sumSizes([sizeOf(entries), ...more]);
}

export function fitsIn(part: Size, whole: Size): boolean {
  return part.input <= whole.input && part.output <= whole.output;
}

export function responseIdsOf(runs: readonly RunEvidence[]): Set<string> {
  return new Set(runs.flatMap(({ entries }) => entries.flatMap((it) => it.responseId ?? [])));
}

/** Each test is needed for the wire to hold all of the traces. The first to fail gives the gap. */
export function missedByRecorder(
  wire: readonly Entry[],
  traces: readonly RunEvidence[],
): { entries: Entry[]; gaps: Gap[] } {
  const traced = traces.flatMap((trace) => trace.entries);
  const wireById = groupBy(wire, (entry) => entry.responseId);
  const unseen = traced.filter(({ responseId: id }) => id !== undefined && !wireById.has(id));
  const missed =
    unseen[0] ??
    largerThanItsResponse(traced, wireById) ??
    callWithoutEqual(traced, unclaimed(wire, responseIdsOf(traces))) ??
    largerThanItsModel(traced, wire);
  if (missed) {
    const detail = missed.responseId ?? missed.model;
    return {
      entries: unseen,
      gaps: [attemptGaps.at('missed_call', missed, { detail })],
    };
  }
  if (fitsIn(sumSizes(traces.map(sizeOfRun)), sizeOf(wire))) return { entries: [], gaps: [] };
  const gaps = traces.map((trace) => attemptGaps.at('missed_call', placeOfRun(trace)));
  return { entries: [], gaps };
}

/** Some servers reuse an id, so a shared one alone does not show that a call was seen. */
function largerThanItsResponse(
  traced: readonly Entry[],
  wireById: ReadonlyMap<string | undefined, Entry[]>,
): Entry | undefined {
  for (const [id, entries] of groupBy(traced, (entry) => entry.responseId)) {
    if (id !== undefined && !fitsIn(sizeOf(entries), sizeOf(wireById.get(id) ?? []))) {
      return entries[0];
    }
  }
  return undefined;
}

/** A call that has no id needs an attempt of its own with the same counts. */
function callWithoutEqual(traced: readonly Entry[], wire: readonly Entry[]): Entry | undefined {
  const keyOf = (entry: Entry): string => Object.values(sizeOf([entry])).join();
  const spare = groupBy(wire, keyOf);
  return traced.filter(isWholeCallWithoutId).find((call) => !spare.get(keyOf(call))?.pop());
}

function isWholeCallWithoutId({ kind, responseId, counts }: Entry): boolean {
  const isStated = plus(counts.input_tokens, counts.output_tokens) !== null;
  return kind === 'call' && responseId === undefined && isStated;
}

export function unclaimed(wire: readonly Entry[], claimed: ReadonlySet<string>): Entry[] {
  return wire.filter(({ responseId }) => responseId === undefined || !claimed.has(responseId));
}

/** Otherwise a side model that went around the recorder could hide behind a discarded reply. */
function largerThanItsModel(traced: readonly Entry[], wire: readonly Entry[]): Entry | undefined {
  const served = [...groupBy(wire, (entry) => entry.model)];
  const remainders = traced.filter((entry) => entry.kind === 'remainder');
  for (const [model, entries] of groupBy(remainders, (entry) => entry.model)) {
    const alike = served.flatMap(([name, calls]) => (couldBeOneModel(model, name) ? calls : []));
    if (!fitsIn(sizeOf(entries), sizeOf(alike))) return entries[0];
  }
  return undefined;
}

/** A trace can hold the name that was asked for, and the wire one with a date or a vendor added. */
function couldBeOneModel(asked = '', served = ''): boolean {
  const bare = (name: string): string => name.toLowerCase().replace(/^.*\/|\[.*|-latest$/g, '');
  return bare(asked).includes(bare(served)) || bare(served).includes(bare(asked));
}

function sumSizes(sizes: readonly Size[]): Size {
  return {
    input: sizes.reduce((sum, size) => sum + size.input, 0),
    output: sizes.reduce((sum, size) => sum + size.output, 0),
  };
}
