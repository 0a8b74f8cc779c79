/** Relay's LangChain middleware sees only the model step of the agents that it was added to. */
import type { Gap } from '../../accounting/gaps.js';
import { atofGaps } from './gaps.js';
import type { Scope } from './scopes.js';

export function langChainGaps(scopes: readonly Scope[]): Gap[] {
  const call = scopes.find(({ end }) => end?.call?.isFromLangChain)?.end;
  return [
    ...(call ? [atofGaps.at('atof_langchain_middleware', call)] : []),
    ...unseenSubagents(scopes),
  ];
}

/** A callback opens a scope for every subagent, even one that the middleware does not reach. */
function unseenSubagents(scopes: readonly Scope[]): Gap[] {
  const subagents = scopes.filter(({ first, end }) => first.isSubagent && end);
  if (subagents.length === 0) return [];
  const callers = new Set(scopes.flatMap(({ first }) => (first.isCall ? first.parent : [])));
  return subagents
    .filter(({ first }) => !callers.has(first.uuid))
    .map(({ first }) => atofGaps.at('atof_subagent_missing', first, { detail: first.agent }));
}
