import { createHash } from 'node:crypto';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { compareText, unique } from '../../collections.js';
import { digest } from '../runs.js';
import { overruledJournals, staleCopies } from './damage.js';
import { fabricGaps } from './gaps.js';
import { invocationsIn, type FabricFile, type Invocation, type Placed } from './invocations.js';
import { legacyUsage, type RunUsage } from './legacy-usage.js';
import type { StatedUsage } from './sighting.js';

export const HARNESS = 'fabric';

/** The harnesses that Fabric has an adapter for. */
const HARNESSES = ['claude-code', 'codex', 'deepagents', 'hermes'];
/** A shorter id could be a folder's name by chance. */
const MIN_ID_LENGTH = 16;

/** Loaded with the first result that needs it, and kept: `import()` is slow to repeat. */
let accounted: typeof import('./accounted-usage.js') | undefined;

export async function link(files: readonly FabricFile[]): Promise<RunEvidence[]> {
  const stale = staleCopies(files);
  const previous = new Map<string | undefined, StatedUsage>();
  const runs: RunEvidence[] = [];
  for (const invocation of invocationsIn(files)) {
    const [{ runtimeId, stated }] = invocation.decisive;
    const usage = await agreedUsage(invocation, previous.get(runtimeId));
    if (stated?.sessionOutput != null) previous.set(runtimeId, stated);
    const gap = usage.gaps.find((it) => fabricGaps.is('legacy_shortfall', it));
    const counter = gap && { output: stated?.sessionOutput ?? 0, gap };
    const files = filesOf(invocation, stale);
    runs.push(
      Object.assign(describe(invocation), files, usage, relationsOf(invocation), { counter }),
    );
  }
  return runs;
}

function describe(
  invocation: Invocation,
): Pick<RunEvidence, 'id' | 'harness' | 'outcome' | 'startedAt' | 'labels'> {
  const { id, startedAt, sightings, decisive } = invocation;
  const outcomes = unique(decisive.map((it) => it.outcome));
  const labels: RunEvidence['labels'] = {};
  for (const label of ['agent', 'adapter'] as const) {
    const [name] = sightings.flatMap((it) => it[label] ?? []).sort(compareText);
    if (name !== undefined) labels[label] = name;
  }
  const outcome = outcomes.length === 1 ? decisive[0].outcome : 'unknown';
  return { id, harness: HARNESS, outcome, startedAt, labels };
}

/**
 * The harness inside a runtime keeps traces of its own, and so does Relay. Relay's folder and a
 * Hermes home are named after the runtime, the Deep Agents database after its hash, and the logs of
 * Claude Code and Codex after the session.
 */
function relationsOf({
  startedAt,
  sightings,
  decisive: [result],
}: Invocation): Pick<RunEvidence, 'source' | 'aliases' | 'span' | 'mayRepeat'> {
  const longEnough = (ids: (string | undefined)[]): string[] =>
    unique(ids.flatMap((id) => (id !== undefined && id.length >= MIN_ID_LENGTH ? id : [])));
  const runtimes = longEnough(sightings.map((it) => it.runtimeId));
  const sessions = longEnough(sightings.map((it) => it.sessionId));
  const hashes = runtimes.map((id) => createHash('sha256').update(id).digest('hex'));
  const { endedAt: until, adapter = '', sessionId } = result;
  return {
    source: 'summary',
    aliases: [
      ...runtimes.map((id) => `runtime:${id}`),
      ...sessions.map((id) => `session:${id}`),
      ...[...runtimes, ...hashes, ...sessions].map((word) => `path:${word}`),
    ],
    span: startedAt === undefined || until === undefined ? undefined : { from: startedAt, until },
    // A result that names its session can be no other session's work.
    mayRepeat: sessionId ? [] : HARNESSES.filter((it) => adapter.includes(it.replace('-code', ''))),
  };
}

function filesOf(
  invocation: Invocation,
  stale: ReadonlySet<FabricFile>,
): Pick<RunEvidence, 'files' | 'copies'> {
  const sources = unique(invocation.sightings.map((it) => it.source));
  const overruled = new Set(overruledJournals(invocation));
  const isCopy = (file: FabricFile): boolean => stale.has(file) || overruled.has(file);
  return {
    files: sources.filter((file) => !isCopy(file)).map((file) => file.path),
    copies: sources.filter(isCopy).map((file) => file.path),
  };
}

async function agreedUsage({ decisive }: Invocation, before?: StatedUsage): Promise<RunUsage> {
  const [first, ...others] = decisive;
  const usage = await usageOf(first, before);
  for (const other of others) {
    if (fingerprint(await usageOf(other, before)) === fingerprint(usage)) continue;
    const gaps = [first, other].map((it) => fabricGaps.at('results_disagree', it));
    return { entries: [], gaps };
  }
  if (first.brokenAt === undefined) return usage;
  const broken = fabricGaps.at('journal_broken', { file: first.file, line: first.brokenAt });
  return { ...usage, gaps: [...usage.gaps, broken] };
}

async function usageOf(sighting: Placed, before: StatedUsage | undefined): Promise<RunUsage> {
  const { stage, stated, file, line } = sighting;
  const place: Place = { file, line };
  if (!stated) {
    const code = stage === 'open' ? 'run_unfinished' : 'no_usage';
    return { entries: [], gaps: [fabricGaps.at(code, place)] };
  }
  const isAccounted =
    stated.markedInvalid || (stated.modelUsage ?? stated.accounting) !== undefined;
  if (!isAccounted) return legacyUsage(stated, place, before);
  accounted ??= await import('./accounted-usage.js');
  return accounted.accountedUsage(stated, place);
}

/** What a usage says, apart from where it lies and how its keys were ordered. */
function fingerprint({ entries, gaps, reduced }: RunUsage): string {
  return digest([
    entries.map(({ counts, convention }) => [counts, convention]),
    gaps.map((gap) => gap.code),
    reduced?.map((part) => part.usage),
  ]);
}
