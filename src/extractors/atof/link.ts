/** Puts events together into scopes, and each tree of scopes into a run. */
import { MAIN_THREAD, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { instant, intervalOf } from '../../accounting/intervals.js';
import { sumByCurrency } from '../../accounting/usage.js';
import {
  earliest,
  getOrCreate,
  groupBy,
  repeatCounter,
  topFinder,
  uniqueBy,
} from '../../collections.js';
import { addReply } from '../../providers/gaps.js';
import { tokensOf, type Caller } from '../../providers/reply.js';
import type { Copies } from '../copies.js';
import { newRun } from '../runs.js';
import { atofGaps } from './gaps.js';
import type { Event } from './scan.js';

interface Scope {
  /** Its start if that is there, else its end. */
  first: Event;
  start?: Event;
  end?: Event;
  parent?: Scope;
  /** Its start, its end and the marks directly in it, from every file that has them. */
  events: Event[];
  /** Relay's response cache answered this call, so nothing was billed. */
  isCached?: true;
  /** A cache hit that may be this scope's, where that could not be settled. */
  unmatchedHit?: Event;
}

type Scopes = ReadonlyMap<string | undefined, Scope>;

/** One run for each root scope. */
export function linkEvents(
  all: readonly Event[],
  copies: Copies,
  harness: string,
  hasDamage = false,
): RunEvidence[] {
  const scopes = scopesIn(all);
  matchCacheHits(all, scopes);
  if (hasDamage) suspectLostHits(scopes);
  // Even a root scope names a parent: one for the whole process, which Relay never writes. So the
  // top is the last scope that is in the files.
  const topOf = topFinder((scope: Scope) => scope.parent);
  const runIdOf = (scope: Scope): string => {
    const { root, uuid, role } = topOf(scope).first;
    return role === 'turn' ? uuid : (root ?? uuid);
  };
  const threadOf = threadFinder();
  return [...groupBy(scopes.values(), runIdOf)].map(([id, own]) => {
    const root = scopes.get(id);
    const { agent, runtime } = root?.start ?? {};
    const events = own.flatMap((scope) => scope.events);
    const billed = own.filter((scope) => !scope.isCached);
    const run = newRun({
      id,
      harness,
      source: 'events',
      aliases: aliasesOf(agent, runtime),
      outcome: !root?.end ? 'unknown' : root.end.hasFailed ? 'failed' : 'succeeded',
      startedAt: milliseconds(earliest(own.map(({ first }) => first.time))),
      ...copies.pathsOf(events, ({ kind, uuid }) => `${kind} ${uuid}`),
      // No event shows a call that was made around Relay, so the output says what the total takes in.
      labels: { scope: 'relay', covers: 'calls made through Relay', agent, runtime },
      harnessEstimates: sumByCurrency(billed.map(({ end }) => end?.call?.estimate ?? {})),
    });
    for (const scope of own) addScope(run, scope, threadOf);
    run.gaps = run.gaps.concat(sliceGap(own, root, scopes), langChainGaps(own), unnamedCalls(own));
    const fromHooks = events.find((event) => event.isFromHooks);
    if (fromHooks) run.gaps.push(atofGaps.at('atof_hermes_hooks', fromHooks));
    return run;
  });
}

/** Events may come in any order, twice, or split over files. */
function scopesIn(events: readonly Event[]): Scopes {
  const scopes = new Map<string | undefined, Scope>();
  const marks: Event[] = [];
  for (const event of events) {
    const { kind, uuid } = event;
    if (kind === 'start' || kind === 'end') {
      const scope = getOrCreate(scopes, uuid, (): Scope => ({ first: event, events: [] }));
      scope[kind] ??= event;
      scope.first = scope.start ?? scope.first;
      scope.events.push(event);
    } else marks.push(event);
  }
  for (const scope of scopes.values()) scope.parent = scopes.get(scope.first.parent);
  for (const mark of marks) scopes.get(mark.parent)?.events.push(mark);
  return scopes;
}

/**
 * A call that the response cache answers repeats the stored usage, though nothing is billed. The
 * mark of the hit does not name its call: its parent is the scope around the call. So the call is
 * the one that was open there at that moment, or of several, the one whose total the hit saved.
 */
function matchCacheHits(events: readonly Event[], scopes: Scopes): void {
  const marks = events.filter(({ kind }) => kind === 'cache_hit');
  const hits = uniqueBy(marks, ({ uuid }) => uuid).sort(byTime);
  if (hits.length === 0) return;
  const calls = [...scopes.values()].filter(({ first }) => first.role === 'call');
  calls.sort((a, b) => byTime(b.first, a.first));
  const latestFirstIn = groupBy(calls, ({ first }) => first.parent);

  for (const [parent, ownHits] of groupBy(hits, (hit) => hit.parent)) {
    const waiting = latestFirstIn.get(parent) ?? [];
    let open: Scope[] = [];
    for (const hit of ownHits) {
      const now = hit.time ?? 0;
      while ((waiting.at(-1)?.first.time ?? Infinity) <= now) open.push(...waiting.splice(-1));
      open = open.filter((call) => (call.end?.time ?? now) >= now && !call.isCached);
      const [match, rival] = open.length > 1 ? open.filter((call) => hasSaved(hit, call)) : open;
      const suspect = open[0] ?? scopes.get(parent) ?? waiting[0];
      if (match && !rival) match.isCached = true;
      else if (suspect) suspect.unmatchedHit = hit;
    }
  }
}

/** A damaged line may have been the mark of a hit, for a call that repeats another's response. */
function suspectLostHits(scopes: Scopes): void {
  const timesSeen = repeatCounter();
  for (const scope of scopes.values()) {
    const reply = scope.isCached ? undefined : scope.end?.call?.reply;
    if (reply?.id && timesSeen(`${reply.id} ${reply.parts.map(tokensOf)}`) > 1)
      scope.unmatchedHit ??= scope.end;
  }
}

function hasSaved({ savedTokens }: Event, { end }: Scope): boolean {
  const part = end?.call?.reply.parts[0];
  return part !== undefined && savedTokens === (end?.call?.relayTotal ?? tokensOf(part));
}

/** A scope belongs to the nearest subagent around it: an agent that is not at the top of its run. */
function threadFinder(): (scope: Scope) => Caller {
  const isAgent = ({ first: { role } }: Scope): boolean => role !== 'call' && role !== 'other';
  const agentAround = topFinder((scope: Scope) => (isAgent(scope) ? undefined : scope.parent));
  return (scope) => {
    const agent = agentAround(scope);
    const outer = agent.parent && agentAround(agent.parent);
    const { role, uuid, agent: subagent } = agent.first;
    if (role === 'deep_subagent') {
      // Parallel subagents share one stack of scopes, so the calls of both lie in the inner one.
      return outer?.first.role === 'deep_subagent' ? {} : { thread: uuid, subagent };
    }
    const isSubagent = role === 'agent' && outer !== undefined && isAgent(outer);
    return isSubagent ? { thread: uuid, subagent } : { thread: MAIN_THREAD };
  };
}

/** Adds the call that a scope made, or a gap if a half of the scope is absent. */
function addScope(run: RunEvidence, scope: Scope, threadOf: (scope: Scope) => Caller): void {
  const { first, start, end, parent, isCached, unmatchedHit } = scope;
  const detail = first.uuid;
  if (end?.call && !isCached) {
    const { reply, isFromLangChain } = end.call;
    reply.time = milliseconds(end.time);
    if (reply.status === 'output_open' && (start?.canRaiseInput ?? true)) reply.status = 'open';
    const { thread, subagent } = threadOf(scope);
    // These two producers see only the conversation. No other says what a call was for.
    const purpose = isFromLangChain || end.isFromHooks ? 'conversation' : undefined;
    addReply(run, reply, end, { thread, subagent, purpose });
  }
  if (unmatchedHit) run.gaps.push(atofGaps.at('cache_hit_unmatched', unmatchedHit));
  if (!start) run.gaps.push(atofGaps.at('end_without_start', first, { detail }));
  if (end) return;
  if (first.role === 'call') {
    const interval = instant(milliseconds(first.time));
    run.gaps.push(atofGaps.at('scope_open', first, { detail, interval, ...threadOf(scope) }));
  } else {
    // A kill leaves every scope around the work open, and the outermost stands for them all.
    const hides = parent && !parent.end ? 'nothing' : 'request';
    run.gaps.push(atofGaps.at('scope_open', first, { detail, hides }));
  }
}

/**
 * Finds whether the log is only a slice of a run: a scope that is not a root lacks its parent, or
 * names a root that is absent.
 *
 * Outside any agent, Relay names the process's own unwritten scope as the root. That cannot be told
 * from a slice, so it is accepted only for the turns of Relay's CLI.
 */
function sliceGap(own: readonly Scope[], top: Scope | undefined, scopes: Scopes): Gap[] {
  const processRoot = top?.first.role === 'turn' ? top.first.root : undefined;
  const orphan = own.find(({ first: { uuid, root = uuid }, parent }) => {
    if (root === uuid || root === processRoot) return false;
    return !parent || !scopes.has(root);
  });
  return orphan ? [atofGaps.at('slice', orphan.first)] : [];
}

/**
 * Relay's LangChain middleware sees only the model step of the agents that it was added to. A
 * callback still opens a scope for every Deep Agents subagent, so one during which no call began
 * went unrecorded. That goes by time, since parallel subagents get each other's calls as children.
 */
function langChainGaps(scopes: readonly Scope[]): Gap[] {
  const call = scopes.find(({ end }) => end?.call?.isFromLangChain)?.end;
  const gaps = call ? [atofGaps.at('atof_langchain_middleware', call)] : [];
  if (!scopes.some(({ first }) => first.role === 'deep_subagent')) return gaps;
  let nextCall = Infinity;
  for (const { first, end } of scopes.toSorted((a, b) => byTime(b.first, a.first))) {
    if (first.role === 'call') nextCall = first.time ?? Infinity;
    else if (first.role === 'deep_subagent' && end && nextCall > (end.time ?? 0)) {
      const { uuid: thread, agent: subagent } = first;
      const interval = intervalOf(milliseconds(first.time), milliseconds(end.time));
      const where = { thread, subagent, interval };
      gaps.push(atofGaps.at('subagent_missing', first, { detail: subagent, ...where }));
    }
  }
  return gaps;
}

/** A scope of an unknown category may be a call, unless it only repeats one that lies in it. */
function unnamedCalls(scopes: readonly Scope[]): Gap[] {
  const suspects = scopes.filter(({ end }) => end?.mayBeCall);
  if (suspects.length === 0) return [];
  const calls = scopes.filter(({ end }) => end?.call ?? end?.mayBeCall);
  const wrappers = new Set(calls.map(({ parent }) => parent));
  return suspects
    .filter((scope) => !wrappers.has(scope))
    .map(({ first }) => atofGaps.at('unknown_category', first, { detail: first.uuid }));
}

/** Hermes's plugin names a root scope after its session, and Fabric adds the id of its runtime. */
function aliasesOf(agent = '', runtime: string | undefined): string[] {
  const session = /^hermes-session-(.+)/.exec(agent)?.[1];
  return [...(session ? [`session:${session}`] : []), ...(runtime ? [`runtime:${runtime}`] : [])];
}

function byTime(a: Event, b: Event): number {
  return (a.time ?? 0) - (b.time ?? 0);
}

function milliseconds(microseconds: number | undefined): number | undefined {
  return microseconds === undefined ? undefined : Math.floor(microseconds / 1000);
}
