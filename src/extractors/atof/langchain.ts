/** Relay's LangChain middleware sees only the model step of the agents that it was added to. */
import type { Gap } from '../../accounting/gaps.js';
import { byTime } from './events.js';
import { atofGaps } from './gaps.js';
import type { Scope } from './scopes.js';

export function langChainGaps(scopes: readonly Scope[]): Gap[] {
  const call = scopes.find(({ end }) => end?.call?.isFromLangChain)?.end;
  return [
    ...(call ? [atofGaps.at('atof_langchain_middleware', call)] : []),
    ...unseenSubagents(scopes),
  ];
}

/**
 * A callback opens a scope for every subagent, even one that the middleware does not reach. Parallel
 * subagents share one stack of scopes, so a call's time says whose it may be, and its parent does not.
 */
function unseenSubagents(scopes: readonly Scope[]): Gap[] {
  if (!scopes.some(({ first }) => first.isSubagent)) return [];
  const newestFirst = scopes.toSorted((a, b) => byTime(b.first, a.first));
  const gaps: Gap[] = [];
  let nextCall = Infinity;
  for (const { first, end } of newestFirst) {
    if (first.isCall) nextCall = first.time ?? Infinity;
    else if (first.isSubagent && end && nextCall > (end.time ?? 0)) {
      gaps.push(atofGaps.at('subagent_missing', first, { detail: first.agent }));
    }
  }
  return gaps;
}
