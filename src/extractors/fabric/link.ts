/** Makes one run of each invocation, however many results, journals and records show it. */
import { createHash } from 'node:crypto';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Interval, Place } from '../../accounting/gaps.js';
import { intervalOf } from '../../accounting/intervals.js';
import { earliest, earliestFirst, groupBy, maxOf, partition, unique } from '../../collections.js';
import type { Copies, Paths } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, statedLabels } from '../runs.js';
import { fabricGaps } from './gaps.js';
import { legacyUsage, type RunUsage } from './legacy-usage.js';
import { STAGES, type Account, type FabricFacts, type StatedUsage } from './scan.js';

type FabricFile = ScannedFile<FabricFacts>;
type Placed = Account & Place & { source: FabricFile };

interface Invocation {
  id: string;
  startedAt: number | undefined;
  span: Interval | undefined;
  accounts: Placed[];
  /** The accounts that overrule all others. They should agree. */
  decisive: [Placed, ...Placed[]];
}

/** The harnesses that Fabric has an adapter for. */
const HARNESSES = ['claude-code', 'codex', 'deepagents', 'hermes'];
/** A shorter id could be a folder's name by chance. */
const MIN_ID_LENGTH = 16;

/** Loaded with the first result that needs it, and kept: `import()` is slow to repeat. */
let accounted: typeof import('./accounted-usage.js') | undefined;

export async function link(files: readonly FabricFile[], copies: Copies): Promise<RunEvidence[]> {
  const invocations = invocationsIn(files);
  if (invocations.some(({ decisive }) => decisive.some((it) => isAccounted(it.stated)))) {
    accounted ??= await import('./accounted-usage.js');
  }
  const previous = new Map<string | undefined, StatedUsage>();
  return invocations.map((invocation) => {
    const { id, startedAt, span, accounts, decisive } = invocation;
    const [{ runtimeId, stated, outcome, sessionId, adapter = '' }] = decisive;
    const usage = agreedUsage(invocation, previous.get(runtimeId));
    if (stated?.sessionOutput != null) previous.set(runtimeId, stated);
    const gap = usage.gaps.find((it) => fabricGaps.is('legacy_shortfall', it));
    const nameOf = (label: 'agent' | 'adapter'): string | undefined =>
      accounts.map((it) => it[label]).sort()[0];
    return {
      id,
      harness: 'fabric',
      outcome: decisive.every((it) => it.outcome === outcome) ? outcome : 'unknown',
      startedAt,
      span,
      source: 'summary',
      aliases: aliasesOf(accounts),
      // A result that names its session can be no other session's work.
      mayRepeat: sessionId
        ? []
        : HARNESSES.filter((it) => adapter.includes(it.replace('-code', ''))),
      counter: gap && { output: stated?.sessionOutput ?? 0, gap },
      labels: statedLabels({ agent: nameOf('agent'), adapter: nameOf('adapter') }),
      ...filesOf(invocation, copies),
      ...usage,
    };
  });
}

/** In the order of their start. */
function invocationsIn(files: readonly FabricFile[]): Invocation[] {
  const all = files.flatMap((source) =>
    source.facts.accounts.map((account) => Object.assign(account, { file: source.path, source })),
  );
  // An early copy of a journal has no run ids yet; a later copy supplies them.
  const named = all.filter((it) => it.recordingId && runIdOf(it));
  const recordings = new Map(named.map((it) => [it.recordingId, runIdOf(it)]));
  const idOf = (it: Placed): string =>
    runIdOf(it) ?? recordings.get(it.recordingId) ?? it.recordingId ?? 'unnamed';
  return [...groupBy(all, idOf)]
    .map(([id, accounts]) => {
      const best = maxOf(accounts, standing);
      const decisive = accounts.filter((it) => standing(it) === best) as Invocation['decisive'];
      const from = timeInId(id) ?? earliest(accounts.map((it) => it.startedAt));
      return {
        id,
        startedAt: from,
        span: intervalOf(from, decisive[0].endedAt),
        accounts,
        decisive,
      };
    })
    .sort(earliestFirst);
}

function runIdOf({ runtimeId, invocationId }: Account): string | undefined {
  return runtimeId && invocationId && `${runtimeId}/${invocationId}`;
}

/** A result's events are all stamped when it is put together, but its id holds the start. */
function timeInId(id: string): number | undefined {
  const millis = /\/invocation-(\d{13})-/.exec(id)?.[1];
  return millis === undefined ? undefined : Number(millis);
}

/** An unbroken account with usage ranks highest. Otherwise the later stage does, then the unbroken one. */
function standing({ stage, stated, brokenAt }: Account): number {
  const rank = 2 * STAGES.indexOf(stage);
  if (brokenAt !== undefined) return rank;
  return rank + (stated ? 2 * STAGES.length : 1);
}

/**
 * The harness inside a runtime keeps traces of its own, and so does Relay. Relay's folder and a
 * Hermes home are named after the runtime, the Deep Agents database after its hash, and the logs of
 * Claude Code and Codex after the session.
 */
function aliasesOf(accounts: readonly Account[]): string[] {
  const idsUnder = (key: 'runtimeId' | 'sessionId'): string[] =>
    unique(accounts.map((it) => it[key] ?? '').filter((id) => id.length >= MIN_ID_LENGTH));
  const [runtimes, sessions] = [idsUnder('runtimeId'), idsUnder('sessionId')];
  const hashes = runtimes.map((id) => createHash('sha256').update(id).digest('hex'));
  return [
    ...runtimes.map((id) => `runtime:${id}`),
    ...sessions.map((id) => `session:${id}`),
    ...[...runtimes, ...hashes, ...sessions].map((word) => `path:${word}`),
  ];
}

function filesOf({ accounts, decisive }: Invocation, copies: Copies): Paths {
  if (accounts.length === 1) return { files: [decisive[0].file], copies: [] };
  // A torn line inside a journal was about this invocation, so an intact result makes up for it.
  const hasResult = decisive.some((it) => it.stage === 'result' && !copies.isDamaged(it.file));
  const isOverruled = ({ source: { facts, damage } }: Placed): boolean =>
    hasResult &&
    facts.isLoneRecording &&
    damage.length > 0 &&
    damage.every((it) => it.code === 'torn_line');
  const [overruled, others] = partition(accounts, isOverruled);
  const paths = { files: [], copies: overruled.map((it) => it.file) };
  // A file is a copy only of one in the same form, and a list of results only of one that has this
  // result on the same line.
  copies.settle(paths, others, ({ form, stage, line }) =>
    STAGES.slice(0, STAGES.indexOf(stage) + 1).map(
      (it) => `${form === 'result' ? line : form} ${it}`,
    ),
  );
  return paths;
}

function agreedUsage({ decisive, span }: Invocation, before?: StatedUsage): RunUsage {
  const [first, ...others] = decisive;
  const usage = usageOf(first, span, before);
  const other = others.find((it) => fingerprint(usageOf(it, span, before)) !== fingerprint(usage));
  if (other)
    return { entries: [], gaps: [first, other].map((it) => fabricGaps.at('results_disagree', it)) };
  if (first.brokenAt !== undefined) {
    usage.gaps.push(fabricGaps.at('journal_broken', { file: first.file, line: first.brokenAt }));
  }
  return usage;
}

function usageOf(account: Placed, span?: Interval, before?: StatedUsage): RunUsage {
  const { stage, stated, file, line } = account;
  const place: Place = { file, line };
  if (!stated) {
    const code = stage === 'open' ? 'run_unfinished' : 'no_usage';
    return { entries: [], gaps: [fabricGaps.at(code, place)] };
  }
  return accounted && isAccounted(stated)
    ? accounted.accountedUsage(stated, place)
    : legacyUsage(stated, place, span, before);
}

function isAccounted(stated: StatedUsage | undefined): boolean {
  return Boolean(stated?.markedInvalid) || (stated?.modelUsage ?? stated?.accounting) !== undefined;
}

/** What a usage says, apart from where it lies and how its keys were ordered. */
function fingerprint({ entries, gaps, reduced }: RunUsage): string {
  return digest([
    entries.map(({ counts, convention }) => [counts, convention]),
    gaps.map((gap) => gap.code),
    reduced?.map((part) => part.usage),
  ]);
}
