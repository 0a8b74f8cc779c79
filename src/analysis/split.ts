/**
 * Divides one run among keys that each call has for itself, such as its day or its subagent.
 *
 * A call goes to one part. A gap marks every part that its scope could touch, and its allowance
 * counts in one of them, so that the parts add up to the run. A sum of calls that could lie in
 * several parts is never divided by a guess: it counts in one, and none of them is then exact.
 */
import type { Account, Item } from '../accounting/account.js';
import type { SizedGap } from '../accounting/allowance.js';
import { MAIN_THREAD, placeOfRun, type Entry, type RunEvidence } from '../accounting/evidence.js';
import { blindSpot, defineGaps, type Gap, type Interval, type Scope } from '../accounting/gaps.js';
import { OUTPUT_SIDE } from '../accounting/measures.js';
import { addAmounts, noAmounts, noSize, unsizedIn, type Size } from '../accounting/range.js';
import { withRange } from '../accounting/usage.js';
import { getOrCreate } from '../collections.js';
import { isPlausibleTime } from './calendar.js';

/** The key of whatever does not state what is grouped by. */
export const UNKNOWN_KEY = '(unknown)';
const MAIN_KEY = '(main)';
const UNNAMED_KEY = '(unnamed)';

export const splitGaps = defineGaps({
  start_unknown: blindSpot({
    hides: 'nothing',
    doubts: 'everything',
    title: 'A run states no start time',
    summary: 'A run states no time, so it may lie outside the dates asked for.',
    remedy: 'Leave it out with --exclude, or count it in with --assume start_unknown.',
  }),
  end_unknown: blindSpot({
    hides: 'nothing',
    doubts: 'everything',
    title: 'An old report has no end times',
    summary:
      'A saved report does not say when a run ended, so its calls could be of any later date.',
    remedy: 'Audit the raw traces, or count each run at its start with --assume end_unknown.',
  }),
  sum_not_split: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'nothing',
    doubts: 'everything',
    title: 'A sum spans dates or groups',
    summary: 'Some calls are known only as a sum, which reaches across dates or groups.',
    remedy: 'Ask for a longer period, or record each call with `fabric-usage meter`.',
  },
});

/** The keys that something could have: those that sort from `first` to `last`, less `except`. */
interface Reach {
  first: string;
  /** Absent if there is no end. */
  last?: string;
  except?: string;
  /** The key that it counts under. */
  home: string;
}

/** One way to divide a run. It is made for that run, since a scope is read in the light of it. */
export interface Axis {
  ofEntry(entry: Placed): string | Reach;
  ofGap(scope: Scope): string | Reach;
}

type Placed = Omit<Entry, 'counts' | 'file' | 'line'>;
type Where = readonly (string | Reach)[];

export interface Part extends Account {
  keys: string[];
}

/** A gap that could also lie under keys for which its run has no part, such as a day between two. */
export interface Mark {
  gap: SizedGap;
  where: Where;
}

/** A gap with its size in the part that it counts in, in the run's other parts, and in other runs. */
interface Placement extends Record<'atHome' | 'nearby' | 'elsewhere', SizedGap> {
  where: Where;
  home: Part;
}

/** From a run's first sign of life to its last. A run from an old report has no known end. */
export function timeOfRun(run: RunEvidence): Interval | undefined {
  let [from, until] = [Infinity, -Infinity];
  const see = (time: number | undefined): void => {
    if (!isPlausibleTime(time)) return;
    if (time < from) from = time;
    if (time > until) until = time;
  };
  const seeBoth = (interval: Interval | undefined): void => {
    see(interval?.from);
    see(interval?.until);
  };
  see(run.startedAt);
  seeBoth(run.span);
  for (const { time, interval } of run.entries) {
    see(time);
    if (interval) seeBoth(interval);
  }
  for (const { interval } of run.gaps) seeBoth(interval);
  if (from === Infinity) return undefined;
  if (run.saved?.isEndUnknown) until = Infinity;
  const { since = from, before = Infinity } = run.cutTo ?? {};
  return { from: Math.max(from, since), until: Math.min(until, before - 1) };
}

/** Divides by `periodOf`, whose keys must sort in the order of time. */
export function timeAxis(run: RunEvidence, periodOf: (time: number) => string): Axis {
  const whole = timeOfRun(run);
  const { since = 0, before = Infinity } = run.cutTo ?? {};
  const keyAt = (time: number): string => periodOf(Math.min(Math.max(time, since), before - 1));
  const ofInterval = (given: Interval | undefined): string | Reach => {
    const isSound = given && isPlausibleTime(given.from) && isPlausibleTime(given.until);
    const interval = isSound && given.from <= given.until ? given : whole;
    if (!interval) return UNKNOWN_KEY;
    const first = keyAt(interval.from);
    if (interval.until === Infinity) return { first, home: first };
    const last = keyAt(interval.until);
    return first === last ? first : { first, last, home: last };
  };
  return {
    ofEntry({ kind, time, interval, requests }) {
      const isOneCall = kind === 'call' || (requests === 1 && !interval);
      return isOneCall && isPlausibleTime(time) ? keyAt(time) : ofInterval(interval);
    },
    ofGap: ({ interval }) => ofInterval(interval),
  };
}

export function purposeAxis(): Axis {
  return {
    ofEntry: ({ purpose }) => purpose ?? UNKNOWN_KEY,
    ofGap: ({ purpose }) => purpose ?? { first: '', home: UNKNOWN_KEY },
  };
}

export function subagentAxis({ entries }: RunEvidence): Axis {
  const names = new Map<string | undefined, string>();
  const ofEntry = ({ thread, subagent }: Placed): string =>
    subagent ??
    (thread === undefined ? UNKNOWN_KEY : thread === MAIN_THREAD ? MAIN_KEY : UNNAMED_KEY);
  for (const entry of entries) names.set(entry.thread, ofEntry(entry));
  return {
    ofEntry,
    ofGap({ thread, subagent }) {
      if (subagent !== undefined) return subagent;
      if (thread === undefined) return { first: '', home: UNKNOWN_KEY };
      if (thread === MAIN_THREAD) return MAIN_KEY;
      return names.get(thread) ?? { first: '', except: MAIN_KEY, home: UNNAMED_KEY };
    },
  };
}

export function reaches(where: Where, keys: readonly string[]): boolean {
  return where.every((reach, axis) => holds(reach, keys[axis] ?? ''));
}

function holds(reach: string | Reach, key: string): boolean {
  if (typeof reach === 'string') return reach === key;
  return key >= reach.first && key <= (reach.last ?? key) && key !== reach.except;
}

const isOneKey = (reach: string | Reach): reach is string => typeof reach === 'string';
const homeOf = (reach: string | Reach): string => (isOneKey(reach) ? reach : reach.home);
const firstOf = (reach: string | Reach): string =>
  isOneKey(reach) ? reach : reach.first || reach.home;

/** `wanted` are the keys of a part to make even if no call lies in it. */
export function splitRun(
  run: RunEvidence,
  account: Account,
  axes: readonly Axis[],
  wanted?: string[],
): { parts: Part[]; marks: Mark[] } {
  const parts = new Map<string, Part>();
  const partAt = (keys: string[]): Part =>
    getOrCreate(parts, keys.join('\0'), () => ({ keys, items: [], gaps: [], sums: [] }));
  const whereIs = (entry: Placed): Where => axes.map((axis) => axis.ofEntry(entry));
  const wideSums: Placement[] = [];
  /** Notes a sum that could lie in several parts. Each of the others may lack the whole of it. */
  const spread = (where: Where, size: Size, gap: Gap): void => {
    partAt(where.map(firstOf));
    const home = partAt(where.map(homeOf));
    // A part of another run cannot take this run's sum as its allowance, so there it is unsized.
    const elsewhere = sized(gap, noSize(gap.measures));
    wideSums.push({ where, home, atHome: sized(gap), nearby: sized(gap, size), elsewhere });
  };
  const notSplit = (where: Where): 'end_unknown' | 'sum_not_split' =>
    where.some((it) => !isOneKey(it) && it.last === undefined) ? 'end_unknown' : 'sum_not_split';

  for (const item of account.items) {
    const { entry } = item;
    const where = whereIs(entry);
    if (where.every(isOneKey)) {
      partAt(where as string[]).items.push(item);
      continue;
    }
    const { model, interval } = entry;
    const gap = splitGaps.at(notSplit(where), entry, { model, interval });
    const doubt = { gaps: [gap], floor: noAmounts() } satisfies Item['doubt'];
    partAt(where.map(homeOf)).items.push({ ...item, doubt });
    spread(where, sizeOfItem(item), gap);
  }

  for (const sum of account.sums) {
    const where = whereIs({ kind: 'remainder' });
    const isWide = !where.every(isOneKey);
    partAt(where.map(homeOf)).sums.push(isWide ? withRange(sum, true) : sum);
    if (!isWide || !sum.range) continue;
    const size = noSize(unsizedIn(sum.range));
    addAmounts(size, sum.range.floor);
    addAmounts(size, sum.range.allowance);
    spread(where, size, splitGaps.at(notSplit(where), placeOfRun(run)));
  }

  const gaps = account.gaps.map((own): Placement => {
    const where = axes.map((axis) => axis.ofGap(own.gap));
    // A gap that says when it lies shows work there, whether or not a call was seen.
    if (own.gap.interval) partAt(placeOfSize(own, where, whereIs, firstOf));
    const home = partAt(placeOfSize(own, where, whereIs, homeOf));
    return {
      where,
      home,
      atHome: own,
      nearby: sized(own.gap, noSize(own.unsized)),
      elsewhere: own,
    };
  });
  if (parts.size === 0) partAt(whereIs({ kind: 'call', time: run.startedAt }).map(homeOf));
  if (wanted) partAt(wanted);

  const marks: Mark[] = [];
  for (const { where, home, atHome, nearby, elsewhere } of gaps.concat(wideSums)) {
    home.gaps.push(atHome);
    if (where.every(isOneKey)) continue;
    marks.push({ gap: elsewhere, where });
    for (const part of parts.values()) {
      if (part !== home && reaches(where, part.keys)) part.gaps.push(nearby);
    }
  }
  for (const part of parts.size > 1 ? parts.values() : []) {
    markByItems(part);
    markOutputHeldElsewhere(part, account.items);
  }
  return { parts: [...parts.values()], marks };
}

function sized(gap: Gap, { input, output, cost, unsized }: Size = noSize()): SizedGap {
  return { input, output, cost, unsized, gap, near: undefined };
}

/** A gap's allowance counts beside the call that it was sized by, as far as its scope allows. */
function placeOfSize(
  { near, gap }: SizedGap,
  where: Where,
  whereIs: (entry: Placed) => Where,
  otherwise: (reach: string | Reach) => string,
): string[] {
  const beside = near && !where.every(isOneKey) ? whereIs(near).map(homeOf) : [];
  return where.map((reach, axis) => {
    const key = beside[axis];
    const isDated = gap.interval && !isOneKey(reach) && reach.first !== '';
    return key !== undefined && !isDated && holds(reach, key) ? key : otherwise(reach);
  });
}

function sizeOfItem({ input_tokens, output_tokens, estimate }: Item): Size {
  const unsized = estimate.gap?.measures ?? 0;
  return { input: input_tokens ?? 0, output: output_tokens ?? 0, cost: estimate.amount, unsized };
}

/** A call that does not say where it lies can be in a gap's scope, yet in a part out of its reach. */
function markByItems({ items, gaps }: Part): void {
  const own = new Set(gaps.map(({ gap }) => gap));
  const add = (gap: Gap): void => {
    if (!own.has(gap)) gaps.push(sized(gap));
    own.add(gap);
  };
  for (const { doubt, occasional } of items) {
    doubt?.gaps.forEach(add);
    if (occasional) add(occasional);
  }
}

/** A call whose output is stated only in a remainder is not whole in a part without that remainder. */
function markOutputHeldElsewhere({ items, gaps }: Part, all: readonly Item[]): void {
  const models = new Set(
    items.filter((it) => it.entry.outputInRemainder).map((it) => it.entry.model),
  );
  if (models.size === 0) return;
  const own = new Set(items.map(({ entry }) => entry));
  for (const { entry, output_tokens, estimate } of all) {
    const { kind, model, line } = entry;
    if (kind !== 'remainder' || !models.has(model) || own.has(entry)) continue;
    if (gaps.some(({ gap }) => gap.code === 'sum_not_split' && gap.line === line)) continue;
    const gap = splitGaps.at('sum_not_split', entry, { model, measures: OUTPUT_SIDE });
    const size = { input: 0, output: output_tokens ?? 0, cost: estimate.output };
    gaps.push(sized(gap, { ...size, unsized: estimate.gap?.measures ?? 0 }));
  }
}
