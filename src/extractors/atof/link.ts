import type { Outcome, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { sumByCurrency } from '../../accounting/usage.js';
import { earliest, getOrCreate, groupBy, topFinder } from '../../collections.js';
import { gapsOf } from '../../providers/gaps.js';
import { entriesOf, type Reply } from '../../providers/reply.js';
import type { ScannedFile } from '../extractor.js';
import { statedLabels } from '../runs.js';
import { matchCacheHits, type CacheHits } from './cache-hits.js';
import type { Event } from './events.js';
import { atofGaps } from './gaps.js';
import { langChainGaps } from './langchain.js';
import { mergeEvents, type EventLog, type Scope } from './scopes.js';

/** One run for each root scope. */
export function linkEvents(
  files: readonly ScannedFile<readonly Event[]>[],
  harness: string,
): RunEvidence[] {
  const log = mergeEvents(files);
  // A root does name a parent: a scope of the whole process, which is never written.
  const topOf = topFinder((scope: Scope) => log.scopes.get(scope.first.parent ?? ''));
  const runIdOf = (scope: Scope): string => {
    const { root, uuid, isTurn } = topOf(scope).first;
    return isTurn ? uuid : (root ?? uuid);
  };
  const hits = matchCacheHits(log);
  const runs = new Map<string, RunEvidence>();
  for (const [id, scopes] of groupBy(log.scopes.values(), runIdOf)) {
    runs.set(id, describeRun(id, harness, scopes, log, hits));
  }

  const listed = new Map<RunEvidence, Set<string>>();
  const hookFed = new Set<RunEvidence>();
  for (const event of files.flatMap(({ facts }) => facts)) {
    const scope = log.scopes.get(event.uuid) ?? log.scopes.get(event.parent ?? '');
    const run = scope && runs.get(runIdOf(scope));
    if (!run) continue;
    getOrCreate(listed, run, () => new Set()).add(event.file);
    if (event.isFromHooks && !hookFed.has(run)) {
      hookFed.add(run);
      run.gaps.push(atofGaps.at('atof_hermes_hooks', event));
    }
  }
  return [...listed].map(([run, paths]) => ({
    ...run,
    files: [...paths].filter((path) => !log.copies.has(path)),
    copies: [...paths].filter((path) => log.copies.has(path)),
  }));
}

function describeRun(
  id: string,
  harness: string,
  scopes: readonly Scope[],
  log: EventLog,
  hits: CacheHits,
): RunEvidence {
  const root = log.scopes.get(id);
  const billed = scopes.filter((scope) => scope.end?.call && !hits.answered.has(scope));
  const calls = billed.flatMap(replyOf);
  const { agent, runtime } = root?.start ?? {};
  return {
    id,
    harness,
    source: 'events',
    aliases: aliasesOf(agent, runtime),
    outcome: outcomeOf(root),
    startedAt: milliseconds(earliest(scopes.map(({ first }) => first.time))),
    files: [],
    // No event shows a call that was made around Relay, so the output says what the total takes in.
    labels: statedLabels({ scope: 'relay', agent, runtime }),
    entries: calls.flatMap(({ reply, end }) => entriesOf(reply, end)),
    gaps: [
      ...scopes.flatMap(unpaired),
      ...slice(scopes, root, log),
      ...langChainGaps(scopes),
      ...scopes.flatMap((scope) => unmatchedHit(scope, hits)),
      ...calls.flatMap(({ reply, end }) => gapsOf(reply, end)),
    ],
    harnessEstimates: sumByCurrency(billed.map(({ end }) => end?.call?.estimate ?? {})),
  };
}

/** Hermes's plugin names a root scope after its session, and Fabric adds the id of its runtime. */
function aliasesOf(agent = '', runtime: string | undefined): string[] {
  const session = /^hermes-session-(.+)/.exec(agent)?.[1];
  return [...(session ? [`session:${session}`] : []), ...(runtime ? [`runtime:${runtime}`] : [])];
}

function replyOf({ start, end }: Scope): { reply: Reply; end: Event }[] {
  if (!end?.call) return [];
  const { reply } = end.call;
  const mayHaveGrown = reply.status === 'output_open' && (start?.canRaiseInput ?? true);
  const status = mayHaveGrown ? 'open' : reply.status;
  return [{ reply: { ...reply, status, time: milliseconds(end.time) }, end }];
}

function unpaired({ first, start, end }: Scope): Gap[] {
  if (start && end) return [];
  const code = start ? 'scope_open' : 'end_without_start';
  return [atofGaps.at(code, first, { detail: first.uuid })];
}

/**
 * Only a root may name a parent that is absent, and no scope may name a root that is. Outside any
 * agent, Relay names the process as the root. That looks the same as a slice, except in a turn.
 */
function slice(scopes: readonly Scope[], top: Scope | undefined, log: EventLog): Gap[] {
  const processRoot = top?.first.isTurn ? top.first.root : undefined;
  const orphan = scopes.find(({ first: { uuid, parent = '', root = uuid } }) => {
    if (root === uuid || root === processRoot) return false;
    return !log.scopes.has(root) || !log.scopes.has(parent);
  });
  return orphan ? [atofGaps.at('slice', orphan.first)] : [];
}

function unmatchedHit(scope: Scope, { unmatched }: CacheHits): Gap[] {
  const hit = unmatched.get(scope);
  return hit ? [atofGaps.at('cache_hit_unmatched', hit)] : [];
}

function outcomeOf(root: Scope | undefined): Outcome {
  if (!root?.end) return 'unknown';
  return root.end.hasFailed ? 'failed' : 'succeeded';
}

function milliseconds(microseconds: number | undefined): number | undefined {
  return microseconds === undefined ? undefined : Math.floor(microseconds / 1000);
}
