/** Gathers each session from all the files, with each record once, and makes runs of them. */
import type { RunEvidence } from '../../accounting/evidence.js';
import { compareText, earliest, groupBy, putInOrder, unique } from '../../collections.js';
import { settleCopies, type Settled } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, statedLabels } from '../runs.js';
import { claudeKeyOf, claudeRuns } from './claude-code.js';
import { codexKeyOf, codexRuns } from './codex.js';
import { telemetryGaps } from './gaps.js';
import { UNNAMED, type Draft, type Session, type Signal } from './records.js';
import type { TelemetryFacts } from './scan.js';

type File = ScannedFile<TelemetryFacts>;
/** Equal only in copies of one record: an exporter sends a batch again after an error. */
type KeyOf<Kind> = (signal: Kind) => string;

export function link(files: readonly File[]): RunEvidence[] {
  return [
    ...runsOf('claude-code', files, (facts) => facts.claude, claudeKeyOf, claudeRuns),
    ...runsOf('codex', files, (facts) => facts.codex, codexKeyOf, codexRuns),
  ];
}

function runsOf<Kind extends Signal>(
  harness: string,
  files: readonly File[],
  sessionsIn: (facts: TelemetryFacts) => Session<Kind>[],
  keyOf: KeyOf<Kind>,
  draftRuns: (sessions: Session<Kind>[]) => Draft[],
): RunEvidence[] {
  const parts = files.flatMap((file) => sessionsIn(file.facts).map((part) => ({ file, part })));
  const sources = new Map<string, Settled<unknown>>();
  const sessions = Array.from(
    groupBy(parts, ({ part }) => part.id),
    ([id, copies]) => {
      const settled = settleCopies(copies, ({ file, part }) => ({
        file,
        marks: copies.length > 1 ? part.signals.map(keyOf) : [],
      }));
      sources.set(id, settled);
      const kept = settled.kept.map(({ part }) => part);
      const named = kept.find((it) => it.user?.includes('@')) ?? kept.find((it) => it.user);
      return { id, user: named?.user, signals: inOrder(kept, keyOf) };
    },
  );

  const damaged = new Set(files.filter((it) => it.damage.length > 0).map(({ path }) => path));
  const runs = draftRuns(sessions).map((draft) => {
    const own = draft.sessions.flatMap(({ id }) => sources.get(id) ?? []);
    const run = runOf(harness, draft, own, keyOf);
    // A torn line may have been a batch with a call or a broken attempt.
    if (run.files.some((path) => damaged.has(path))) draft.supplement.rulesOut = undefined;
    return run;
  });

  // A file with only the start-up events of sessions that did nothing is no lost run.
  const used = new Set(runs.flatMap((run) => run.files.concat(run.copies ?? [])));
  const idle = unique(parts.map(({ file }) => file.path)).filter((it) => !used.has(it));
  runs[0]?.copies?.push(...idle.filter((path) => !damaged.has(path)));
  return runs;
}

/** Keys are slow to make, so they only break ties. */
function inOrder<Kind extends Signal>(parts: readonly Session<Kind>[], keyOf: KeyOf<Kind>): Kind[] {
  const compare = (a: Kind, b: Kind): number =>
    (a.time ?? 0) - (b.time ?? 0) ||
    a.nanoseconds - b.nanoseconds ||
    (a.sequence ?? NaN) - (b.sequence ?? NaN) ||
    compareText(keyOf(a), keyOf(b));
  const signals =
    parts.length === 1 ? (parts[0]?.signals ?? []) : parts.flatMap((it) => it.signals);
  return putInOrder(signals, compare).filter(
    (it, at, all) => at === 0 || compare(all[at - 1] as Kind, it) !== 0,
  );
}

function runOf<Kind extends Signal>(
  harness: string,
  draft: Draft,
  sources: readonly Settled<unknown>[],
  keyOf: KeyOf<Kind>,
): RunEvidence {
  const { sessions, entries, gaps, supplement, harnessEstimates } = draft;
  const [root, ...children] = sessions;
  const first = sessions.find(({ signals }) => signals.length > 0)?.signals[0] as Kind;
  const files = unique(sources.flatMap((it) => it.files));
  const startedAt = earliest([first.time, ...entries.map((it) => it.interval?.from)]);
  const run: RunEvidence = {
    id: root.id,
    harness,
    source: 'telemetry',
    outcome: 'unknown',
    startedAt,
    aliases: children.map(({ id }) => `session:${id}`),
    files,
    copies: unique(sources.flatMap((it) => it.copies)).filter((path) => !files.includes(path)),
    labels: statedLabels({ user: sessions.find(({ user }) => user)?.user }),
    entries,
    gaps: [telemetryGaps.at('telemetry_scope', first), ...gaps],
    harnessEstimates,
  };
  // It names its session, so it repeats no log of another name.
  if (root.id !== UNNAMED) return Object.assign(run, { supplement, mayRepeat: [] });
  return {
    ...run,
    id: `${harness}-${digest(keyOf(first))}`,
    span: { from: startedAt ?? -Infinity, until: root.signals.at(-1)?.time ?? Infinity },
    gaps: [telemetryGaps.at('session_unnamed', first)],
    mayRepeat: [harness],
  };
}
