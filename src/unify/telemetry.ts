/**
 * A harness's telemetry beside its own trace. Unlike a recorder, telemetry can lose a batch, so the
 * trace still decides. The telemetry adds the calls that the trace leaves out, itemises its sums,
 * and where the two agree in everything, rules out some of its blind spots.
 */
import { cacheOf, countsBeyond, isBlank, NO_COUNTS, type Counts } from '../accounting/counts.js';
import {
  MAIN_THREAD,
  namesOf,
  sourceOf,
  type Entry,
  type RunEvidence,
} from '../accounting/evidence.js';
import { spanOf } from '../accounting/fingerprint.js';
import { nullsTotal, type Gap, type Scope } from '../accounting/gaps.js';
import { normalize, statedTotalOf } from '../accounting/normalize.js';
import { partition, sumBy, unique } from '../collections.js';
import { joinRuns } from '../extractors/runs.js';
import { unifyGaps } from './gaps.js';
import { couldBeOneModel, isCall, pairCalls, settleFamilies, sizeOf, supersede } from './work.js';

export function isTelemetry({ source }: RunEvidence): boolean {
  return source === 'telemetry';
}

export function applyTelemetry(runs: RunEvidence[]): RunEvidence[] {
  if (!runs.some(isTelemetry)) return runs;
  const [inScope, others] = partition(
    runs,
    (run) => isTelemetry(run) || (sourceOf(run) === 'native' && !run.reduced?.length),
  );
  return settleFamilies(inScope, isTelemetry, namesOf, (family) => {
    const [sent, traces] = partition(family, isTelemetry);
    return [completed(joinRuns(traces), sent)];
  }).concat(others);
}

function completed(trace: RunEvidence, sent: readonly RunEvidence[]): RunEvidence {
  const uncounted = new Set(sent.flatMap((run) => [...(run.supplement?.uncounted ?? [])]));
  const listed = sent.flatMap((run) => run.entries);
  const twins = twinsOf(listed, trace.entries);
  const inTrace = renamer(trace, sent);
  const [added, counted] = partition(listed, (it) => uncounted.has(it));
  // An archived trace already has the calls that its telemetry added.
  const addedBefore = new Set(added.map((it) => twins.get(it)));
  const traced = trace.entries.filter((it) => !addedBefore.has(it));
  const isNew = (entry: Entry): boolean => !twins.has(entry);

  const { entries, left } = itemised(trace.entries, counted.filter(isNew).map(inTrace));
  const excess = countsBeyond(billed(counted), billed(traced));
  const hasMore = !isBlank(excess);
  const [unplaced] = left;
  const isSummed = traced.some(({ kind }) => kind === 'remainder');
  const isAsLarge = isBlank(countsBeyond(billed(traced), billed(counted)));
  const differs = hasMore || (unplaced?.kind === 'call' && !isSummed && !isAsLarge);
  // Some traces say themselves that they lack calls, as the log of a session that is still open does.
  const isPartial = trace.gaps.some(
    ({ kind, hides }) => kind === 'blind_spot' && hides === 'occasional_calls',
  );
  const place = unplaced ?? counted.at(-1);

  const paired = new Set(twins.values());
  const unsent = traced.filter((it) => isCall(it) && !paired.has(it));
  // A reply can bill more than its answer, such as an advisor's work, and only the trace lists that.
  const ids = new Set([...paired].map(({ responseId }) => responseId));
  const extras = unsent.filter(({ responseId }) => responseId && ids.has(responseId));
  const agree = !differs && isSame(billed(counted.filter(isCall).concat(extras)), billed(traced));
  const ruledOut = new Set(agree ? ruledOutBy(sent, trace) : []);

  const showsLoss = trace.gaps.some(({ kind }) => kind === 'loss');
  const losses = sent.flatMap(({ gaps, supplement }) =>
    unique([
      ...(supplement?.losses ?? gaps.filter(isLostAttempt)),
      ...(isPartial && !showsLoss ? gaps.filter(isLostAttempt) : []),
    ]),
  );
  const keyOf = ({ code, detail, interval }: Gap): string => `${code} ${detail} ${interval?.from}`;
  const known = new Set(trace.gaps.map(keyOf));
  const files = unique([trace, ...sent].flatMap((run) => run.files));
  const whole = supersede(trace, sent);
  return {
    ...whole,
    files,
    archived: trace.archived && {
      records: new Map([trace, ...sent].flatMap((run) => [...(run.archived?.records ?? [])])),
    },
    copies: whole.copies?.filter((path) => !files.includes(path)),
    entries: entries.concat(
      added.filter(isNew).map(inTrace),
      hasMore && place ? excessEntries(excess, left, place, sent) : [],
    ),
    gaps: [
      ...trace.gaps.filter((gap) => !ruledOut.has(gap)),
      ...losses.map(inTrace).filter((gap) => !isOnlyUnsent(gap, unsent) && !known.has(keyOf(gap))),
      ...(differs && place && !isPartial ? [unifyGaps.at('telemetry_has_more', place)] : []),
    ],
  };
}

/** Telemetry may name no response, so calls are also paired by their counts, one to one. */
function twinsOf(sent: Entry[], traced: Entry[]): Map<Entry, Entry> {
  const input = (it: Entry): string =>
    `${sizeOf([it]).input} ${it.counts.cached_input_tokens ?? 0}`;
  const hasOutput = (it: Entry): boolean =>
    Boolean(it.counts.output_tokens || it.outputInRemainder);
  return pairCalls(sent, traced, [
    [(it) => `${input(it)} ${it.counts.output_tokens} ${it.responseId}`],
    [(it) => `${input(it)} ${it.counts.output_tokens}`],
    // The two can hold different placeholders for the output of a reply that was cut.
    [input, (a, b) => hasOutput(a) && hasOutput(b)],
  ]);
}

/**
 * Telemetry can take a thread for a run of its own where the trace knows its parent. This puts an
 * entry or a gap of the telemetry under the trace's names for its thread and subagent.
 */
function renamer(
  trace: RunEvidence,
  sent: readonly RunEvidence[],
): <Item extends Scope>(item: Item) => Item {
  const subagents = new Map(
    [...trace.gaps, ...trace.entries].map((it) => [it.thread, it.subagent]),
  );
  const children = sent.filter(({ id }) => subagents.has(id));
  const owners = new Map<Scope, string>(
    children.flatMap(({ id, entries, gaps }) =>
      [...entries, ...gaps].map((it) => [it, id] as const),
    ),
  );
  return (item) => {
    const thread = item.thread === MAIN_THREAD ? (owners.get(item) ?? MAIN_THREAD) : item.thread;
    return { ...item, thread, subagent: (thread && subagents.get(thread)) ?? item.subagent };
  };
}

/** Puts calls in the place of the sums that hold them. `left` is what no sum has room for. */
function itemised(
  traced: readonly Entry[],
  unpaired: Entry[],
): { entries: Entry[]; left: Entry[] } {
  let left = unpaired;
  const entries = traced.flatMap((sum) => {
    if (sum.kind !== 'remainder') return sum;
    const [own, others] = partition(
      left,
      ({ kind, model, thread }) =>
        kind === 'call' && couldBeOneModel(sum.model, model) && (sum.thread ?? thread) === thread,
    );
    if (own.length === 0 || !isBlank(countsBeyond(billed(own), billed([sum])))) return sum;
    left = others;
    return split(sum, own);
  });
  return { entries, left };
}

/** A sum stays whole if it states reasoning that the calls cannot be shown to share. */
function split(sum: Entry, calls: Entry[]): Entry[] {
  const whole = normalize(sum.counts, sum.convention).counts;
  const rest = countsBeyond(whole, billed(calls));
  const isSpent = isBlank({ ...rest, reasoning_tokens: null });
  const stated = sumBy(calls, (it) => it.counts.reasoning_tokens ?? 0);
  const unshared = whole.reasoning_tokens === null ? null : whole.reasoning_tokens - stated;
  if (unshared && !(isSpent && calls.length === 1 && stated === 0)) return [sum];
  const entries = calls.map((call): Entry => ({
    ...call,
    counts: { ...call.counts, reasoning_tokens: call.counts.reasoning_tokens ?? unshared },
    tier: call.tier ?? (sum.tier === 'mixed' ? undefined : sum.tier),
    region: sum.region,
  }));
  if (isSpent && !sum.webSearches) return entries;
  const hourWrites = sumBy(calls, (it) => it.cacheWrite1hTokens ?? 0);
  return entries.concat({
    ...sum,
    counts: { ...rest, reasoning_tokens: unshared === null ? null : 0 },
    convention: undefined,
    cacheWrite1hTokens: sum.cacheWrite1hTokens && Math.max(0, sum.cacheWrite1hTokens - hourWrites),
    requests: isSpent ? 0 : undefined,
  });
}

/** The entries that the trace lacks, or only their sum if it is unclear which ones those are. */
function excessEntries(
  excess: Counts,
  unplaced: Entry[],
  { file, line }: Entry,
  sent: readonly RunEvidence[],
): Entry[] {
  if (isSame(excess, billed(unplaced))) return unplaced;
  const [model, rival] = unique(unplaced.map((it) => it.model));
  const { input_tokens, output_tokens } = excess;
  const counts =
    cacheOf(excess) > (input_tokens ?? 0) ? { ...NO_COUNTS, input_tokens, output_tokens } : excess;
  const interval = spanOf(joinRuns(sent));
  const time = interval?.until;
  return [
    { kind: 'remainder', counts, model: rival ? undefined : model, time, interval, file, line },
  ];
}

/** Telemetry says nothing of a thread that it does not have. */
function ruledOutBy(sent: readonly RunEvidence[], trace: RunEvidence): Gap[] {
  if (!sent.every((run) => run.supplement?.rulesOut)) return [];
  const names = new Set(sent.flatMap(namesOf));
  const threads = new Set(sent.flatMap((run) => run.entries.map(({ thread }) => thread)));
  const isSent = ({ thread = MAIN_THREAD }: Gap): boolean =>
    thread === MAIN_THREAD
      ? names.has(`session:${trace.id}`)
      : names.has(`session:${thread}`) || threads.has(thread);
  return (sent[0]?.supplement?.rulesOut ?? []).flatMap(({ matches, times }) =>
    trace.gaps.filter((gap) => matches(gap) && isSent(gap)).slice(0, times),
  );
}

function isLostAttempt(gap: Gap): boolean {
  return (gap.code === 'attempt_lost' || gap.code === 'reply_without_usage') && nullsTotal(gap);
}

/** Requests whose usage never reached the collector are no loss if the trace has as many more calls. */
function isOnlyUnsent({ code, thread, clues }: Gap, unsent: readonly Entry[]): boolean {
  if (code !== 'reply_without_usage' || clues?.count === undefined) return false;
  return unsent.filter((it) => it.thread === thread).length >= clues.count;
}

/** The sum of the counts that are billed, which reasoning is not on its own. */
function billed(entries: readonly Entry[]): Counts {
  return { ...statedTotalOf(entries), reasoning_tokens: null };
}

function isSame(a: Counts, b: Counts): boolean {
  return isBlank(countsBeyond(a, b)) && isBlank(countsBeyond(b, a));
}
