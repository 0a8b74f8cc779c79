/** A call that Relay's response cache answers repeats the stored usage, though nothing is billed. */
import { groupBy } from '../../collections.js';
import { totalOf } from '../../providers/reply.js';
import { byTime, type Event } from './events.js';
import type { EventLog, Scope } from './scopes.js';

export interface CacheHits {
  answered: Set<Scope>;
  /** The scopes that a hit may belong to, where that could not be settled. */
  unmatched: Map<Scope, Event>;
}

/** A hit's parent is the scope around its call, so the call is one of those open at that moment. */
export function matchCacheHits({ scopes, marks }: EventLog): CacheHits {
  const result: CacheHits = { answered: new Set(), unmatched: new Map() };
  const hits = [...marks.values()].filter((mark) => mark.kind === 'cache_hit').sort(byTime);
  if (hits.length === 0) return result;
  const calls = [...scopes.values()].filter(({ first }) => first.isCall);
  calls.sort((a, b) => byTime(b.first, a.first));
  const callsIn = groupBy(calls, ({ first }) => first.parent);

  for (const [parent, ownHits] of groupBy(hits, (hit) => hit.parent)) {
    const waiting = callsIn.get(parent) ?? [];
    let open: Scope[] = [];
    for (const hit of ownHits) {
      const now = hit.time ?? 0;
      while ((waiting.at(-1)?.first.time ?? Infinity) <= now) open.push(...waiting.splice(-1));
      open = open.filter((call) => (call.end?.time ?? now) >= now && !result.answered.has(call));
      const [match, rival] = open.length > 1 ? open.filter((call) => hasSaved(hit, call)) : open;
      const suspect = open[0] ?? scopes.get(parent ?? '') ?? waiting[0];
      if (match && !rival) result.answered.add(match);
      else if (suspect) result.unmatched.set(suspect, hit);
    }
  }
  return result;
}

function hasSaved({ savedTokens }: Event, { end }: Scope): boolean {
  const part = end?.call?.reply.parts[0];
  if (!part) return false;
  return savedTokens === (end.call?.relayTotal ?? totalOf(part));
}
