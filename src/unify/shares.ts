/** Divides what one recorder saw among the runs that it covered. */
import { countWhile } from '../accounting/allowance.js';
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import type { Gap, Interval } from '../accounting/gaps.js';
import { instant } from '../accounting/intervals.js';
import { earliest, getOrCreate } from '../collections.js';
import { unifyGaps } from './gaps.js';
import { responseIdsOf, sizeKey, sizeOf } from './work.js';

export interface Share {
  trace: RunEvidence;
  entries: Entry[];
  gaps: Gap[];
  /** Calls that count in another share, but could be this run's. */
  disputed: Entry[];
}

/** The time in which a run made the calls that it names. */
interface Period extends Interval {
  share: Share;
  /** False for a resumed or undated run, which may make side calls before its first named one. */
  isStartKnown: boolean;
  /** The runs that had not ended when this one began. */
  beside: Period[];
  vendors: Set<string | undefined>;
}

/**
 * A call goes to the run that names it. One that no run names, such as a title, goes to the run
 * whose unnamed usage has just its size, or else to the run that was at work when it was sent. So
 * does a lost reply. Where several runs could be meant, it counts in one and marks them all.
 */
export function shareOut(recording: RunEvidence, traces: readonly RunEvidence[]): Share[] {
  const { entries, gaps } = recording;
  if (traces.length === 1) return traces.map((trace) => ({ trace, entries, gaps, disputed: [] }));
  const shares = traces.map((trace): Share => ({ trace, entries: [], gaps: [], disputed: [] }));
  const unclaimed = giveToClaimants(entries, shares);
  const atWork = atWorkFinder(shares, recording.startedAt ?? 0);

  for (const call of unclaimed) {
    const [owner, ...rivals] = atWork(sentAt(call), call.model);
    owner?.entries.push(call);
    const clues = { inputTokens: sizeOf([call]).input };
    if (rivals.length === 0 || clues.inputTokens === 0) continue;
    const { model, time } = call;
    const scope = { model, interval: instant(time) };
    const gap = unifyGaps.at('side_call_owner_unknown', call, scope);
    owner?.gaps.push({ ...gap, hides: 'nothing' });
    for (const rival of rivals) {
      rival.gaps.push({ ...gap, doubts: 'nothing', clues });
      rival.disputed.push(call);
    }
  }
  for (const gap of gaps) {
    const [owner, ...rivals] = atWork(gap.interval?.from, gap.model ?? gap.clues?.model);
    for (const share of owner ? [owner, ...rivals] : []) share.gaps.push(gap);
  }
  for (const share of shares) share.entries.sort((a, b) => (a.time ?? 0) - (b.time ?? 0));
  return shares;
}

/** Returns the calls that no run claims. */
function giveToClaimants(recorded: readonly Entry[], shares: readonly Share[]): Entry[] {
  const claims = new Map<string | undefined, Share[]>();
  for (const share of shares) {
    const sizes = share.trace.entries.filter(({ responseId }) => !responseId).map(sizeKey);
    for (const key of [...responseIdsOf([share.trace]), ...sizes]) {
      getOrCreate(claims, key, () => []).push(share);
    }
  }
  return recorded.filter((entry) => {
    const byId = claims.get(entry.responseId);
    const owner = byId?.length === 1 ? byId[0] : claims.get(sizeKey(entry))?.shift();
    owner?.entries.push(entry);
    return !owner;
  });
}

/** Finds the runs that could have sent a request, the likeliest first. */
function atWorkFinder(
  shares: Share[],
  recordedFrom: number,
): (time: number | undefined, model: string | undefined) => Share[] {
  const all = shares.map((share) => periodOf(share, recordedFrom));
  const undated = all.filter(({ from }) => from === Infinity);
  const dated = all.filter(({ from }) => from < Infinity).sort((a, b) => a.from - b.from);
  dated.forEach((period, at) => {
    const last = dated[at - 1];
    period.beside = last ? [last, ...last.beside].filter((it) => it.until >= period.from) : [];
  });
  return (time, model) => {
    if (time === undefined) return shares;
    const begun = countWhile(dated, ({ from }) => from <= time);
    const [latest, next] = [dated[begun - 1], dated[begun]];
    // A run can go on after its last named call, so those that ran at the same time stay in.
    const recent = latest ? [latest, ...latest.beside].sort((a, b) => b.until - a.until) : [];
    const isNextAtWork = next && (!latest || (!next.isStartKnown && time > latest.until));
    const candidates = [...recent, ...(isNextAtWork ? [next] : []), ...undated];
    const alike = candidates.filter(({ vendors }) => model && vendors.has(vendorOf(model)));
    return (alike.length > 0 ? alike : candidates).map(({ share }) => share);
  };
}

function periodOf(share: Share, recordedFrom: number): Period {
  const { trace, entries } = share;
  const { startedAt = -Infinity, span } = trace;
  const isStartKnown = startedAt >= recordedFrom;
  const from = (isStartKnown ? startedAt : earliest(entries.map(sentAt))) ?? Infinity;
  const lastCall = entries.reduce((last, call) => Math.max(last, sentAt(call) ?? last), from);
  const until = entries.length > 0 ? lastCall : (span?.until ?? Infinity);
  const vendors = new Set([...entries, ...trace.entries].map(({ model }) => vendorOf(model)));
  return { share, from, until, isStartKnown, beside: [], vendors };
}

/** A slow reply can arrive when the next run is already at work. */
function sentAt({ interval, time }: Entry): number | undefined {
  return interval?.from ?? time;
}

/** The first word of a model's name, such as `gpt`. A run's side models share it. */
function vendorOf(model: string | undefined): string | undefined {
  return model?.replace(/^.*\//, '').split('-')[0];
}
