/** Gathers each session from all the files, with each record once, and makes runs of them. */
import type { RunEvidence } from '../../accounting/evidence.js';
import { compareText, earliest, groupBy, unique } from '../../collections.js';
import { settleCopies, type Settled } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, statedLabels } from '../runs.js';
import { claudeRuns } from './claude-code.js';
import { codexRuns } from './codex.js';
import { telemetryGaps } from './gaps.js';
import { UNNAMED, type Draft, type Session, type Signal } from './records.js';
import type { TelemetryFacts } from './scan.js';

type File = ScannedFile<TelemetryFacts>;

export function link(files: readonly File[]): RunEvidence[] {
  return [
    ...runsOf('claude-code', files, (facts) => facts.claude, claudeRuns),
    ...runsOf('codex', files, (facts) => facts.codex, codexRuns),
  ];
}

function runsOf<Kind extends Signal>(
  harness: string,
  files: readonly File[],
  sessionsIn: (facts: TelemetryFacts) => Session<Kind>[],
  draftRuns: (sessions: Session<Kind>[]) => Draft[],
): RunEvidence[] {
  const parts = files.flatMap((file) => sessionsIn(file.facts).map((part) => ({ file, part })));
  const sources = new Map<string, Settled<unknown>>();
  const sessions = Array.from(
    groupBy(parts, ({ part }) => part.id),
    ([id, copies]) => {
      const settled = settleCopies(copies, ({ file, part }) => ({
        file,
        marks: copies.length > 1 ? part.signals.map(({ key }) => key) : [],
      }));
      sources.set(id, settled);
      const kept = settled.kept.map(({ part }) => part);
      const named = kept.find((it) => it.user?.includes('@')) ?? kept.find((it) => it.user);
      return { id, user: named?.user, signals: inOrder(kept) };
    },
  );

  const damaged = new Set(files.filter((it) => it.damage.length > 0).map(({ path }) => path));
  const runs = draftRuns(sessions).map((draft) => {
    const own = draft.sessions.flatMap(({ id }) => sources.get(id) ?? []);
    const run = runOf(harness, draft, own);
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

/** An event's key begins with its time in nanoseconds, and goes on with its sequence number. */
function inOrder<Kind extends Signal>(parts: readonly Session<Kind>[]): Kind[] {
  const signals: Kind[] = [];
  for (const part of parts) for (const signal of part.signals) signals.push(signal);
  signals.sort((a, b) => (a.time ?? 0) - (b.time ?? 0) || compareText(a.key, b.key));
  return signals.filter(({ key }, at) => key !== signals[at - 1]?.key);
}

function runOf(harness: string, draft: Draft, sources: readonly Settled<unknown>[]): RunEvidence {
  const { sessions, entries, gaps, supplement, harnessEstimates } = draft;
  const [root, ...children] = sessions;
  const first = sessions.find(({ signals }) => signals.length > 0)?.signals[0] as Signal;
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
    id: `${harness}-${digest(first.key)}`,
    span: { from: startedAt ?? -Infinity, until: root.signals.at(-1)?.time ?? Infinity },
    gaps: [telemetryGaps.at('session_unnamed', first)],
    mayRepeat: [harness],
  };
}
