/** Gathers each session from all the files, with each record once, and makes runs of them. */
import { pathsOf, type RunEvidence } from '../../accounting/evidence.js';
import { compareText, earliest, groupBy, putInOrder } from '../../collections.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, statedLabels } from '../runs.js';
import { claudeKeyOf, claudeRuns } from './claude-code.js';
import { codexKeyOf, codexRuns } from './codex.js';
import { telemetryGaps } from './gaps.js';
import { UNNAMED, type Draft, type Session, type Signal } from './records.js';
import type { TelemetryFacts } from './scan.js';

/** Equal only in copies of one record: an exporter sends a batch again after an error. */
type KeyOf<Kind> = (signal: Kind) => string;

export function link(files: readonly ScannedFile<TelemetryFacts>[], copies: Copies): RunEvidence[] {
  const claude = files.flatMap(({ facts }) => facts.claude);
  const codex = files.flatMap(({ facts }) => facts.codex);
  return runsOf('claude-code', claude, copies, claudeKeyOf, claudeRuns).concat(
    runsOf('codex', codex, copies, codexKeyOf, codexRuns),
  );
}

function runsOf<Kind extends Signal>(
  harness: string,
  parts: readonly (Session<Kind> & { file: string })[],
  copies: Copies,
  keyOf: KeyOf<Kind>,
  draftRuns: (sessions: Session<Kind>[]) => Draft<Kind>[],
): RunEvidence[] {
  const sessions = [...groupBy(parts, ({ id }) => id)].map(([id, alike]) => {
    const paths = { files: [], copies: [] };
    const kept = copies.settle(paths, alike, ({ signals }) => signals.map(keyOf));
    const named = kept.find((it) => it.user?.includes('@')) ?? kept.find((it) => it.user);
    return { id, user: named?.user, signals: inOrder(kept, keyOf), paths };
  });
  const runs = draftRuns(sessions).map((draft) => {
    const run = runOf(harness, draft, keyOf);
    // A torn line may have been a batch with a call or a broken attempt.
    if (run.files.some((path) => copies.isDamaged(path))) draft.supplement.rulesOut = undefined;
    return run;
  });

  // A file with only the start-up events of sessions that did nothing is no lost run.
  const idle = new Set(parts.map(({ file }) => file));
  for (const run of runs) for (const path of pathsOf(run)) idle.delete(path);
  for (const path of idle) if (!copies.isDamaged(path)) runs[0]?.copies?.push(path);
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
  draft: Draft<Kind>,
  keyOf: KeyOf<Kind>,
): RunEvidence {
  const { sessions, entries, gaps, supplement, harnessEstimates } = draft;
  const [root, ...children] = sessions;
  const first = sessions.find(({ signals }) => signals.length > 0)?.signals[0] as Kind;
  const startedAt = earliest([first.time, ...entries.map((it) => it.interval?.from)]);
  const run: RunEvidence = {
    id: root.id,
    harness,
    source: 'telemetry',
    outcome: 'unknown',
    startedAt,
    aliases: children.map(({ id }) => `session:${id}`),
    files: sessions.flatMap(({ paths }) => paths?.files ?? []),
    copies: sessions.flatMap(({ paths }) => paths?.copies ?? []),
    labels: statedLabels({ user: sessions.find(({ user }) => user)?.user }),
    entries,
    gaps: [telemetryGaps.at('telemetry_scope', first), ...gaps],
    harnessEstimates,
    supplement,
    mayRepeat: [],
  };
  // It names its session, so it repeats no log of another name.
  if (root.id !== UNNAMED) return run;
  return {
    ...run,
    id: `${harness}-${digest(keyOf(first))}`,
    span: { from: startedAt ?? -Infinity, until: root.signals.at(-1)?.time ?? Infinity },
    gaps: [telemetryGaps.at('session_unnamed', first)],
    supplement: undefined,
    mayRepeat: [harness],
  };
}
