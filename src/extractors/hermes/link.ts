import type { RunEvidence } from '../../accounting/evidence.js';
import { compareText, groupBy, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { distinctReceipts, latestSession } from './copies.js';
import type { HermesFacts, Session } from './facts.js';
import { receiptRun } from './receipt-run.js';
import { sessionRun } from './session-run.js';

export function link(files: readonly ScannedFile<HermesFacts>[]): RunEvidence[] {
  const allCopies = files.flatMap(({ facts }) => facts.sessions);
  const latest = Array.from(groupBy(allCopies, ({ id }) => id).values(), latestSession);
  const roots = rootsOf(latest);
  const runOf = ({ id, lastSessionId = id }: { id: string; lastSessionId?: string }): string =>
    roots.get(id) ?? roots.get(lastSessionId) ?? id;

  const sessions = groupBy(latest.sort(byStart), runOf);
  const copies = groupBy(allCopies, runOf);
  const receipts = groupBy(
    files.flatMap(({ facts }) => facts.receipts),
    runOf,
  );
  const sightings = groupBy(
    files.flatMap(({ facts }) => facts.sightings),
    runOf,
  );
  const damaged = new Set(files.filter(({ damage }) => damage.length > 0).map(({ path }) => path));

  return unique([...sessions.keys(), ...receipts.keys(), ...sightings.keys()]).map((id) => {
    const [first, ...rest] = sessions.get(id) ?? [];
    const own = {
      receipts: distinctReceipts(receipts.get(id) ?? []),
      sightings: sightings.get(id) ?? [],
    };
    const run = first
      ? sessionRun({ id, sessions: [first, ...rest], ...own })
      : receiptRun(id, own.receipts, own.sightings);
    const places = [copies.get(id) ?? [], receipts.get(id) ?? [], own.sightings].flat();
    return withCopies(run, unique(places.map(({ file }) => file)), damaged);
  });
}

/** A damaged file is never a mere copy: the line that it lost may have been another session. */
function withCopies(run: RunEvidence, paths: string[], damaged: ReadonlySet<string>): RunEvidence {
  const files = new Set([...run.files, ...paths.filter((path) => damaged.has(path))]);
  return { ...run, files: [...files], copies: paths.filter((path) => !files.has(path)) };
}

/** The id at the top of each session's line of parents, even if that parent's row is absent. */
function rootsOf(sessions: readonly Session[]): Map<string, string> {
  const parents = new Map(sessions.map(({ id, parentId }) => [id, parentId]));
  const roots = new Map<string, string>();
  for (const start of [...parents.keys()].sort(compareText)) {
    const line = new Set<string>();
    let top = start;
    for (let id: string | undefined = start; id !== undefined && !line.has(id);) {
      const known = roots.get(id);
      line.add(id);
      top = known ?? id;
      id = known === undefined ? parents.get(id) : undefined;
    }
    for (const id of line) roots.set(id, top);
  }
  return roots;
}

function byStart(a: Session, b: Session): number {
  return (a.startedAt ?? 0) - (b.startedAt ?? 0) || compareText(a.id, b.id);
}
