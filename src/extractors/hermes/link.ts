import type { RunEvidence } from '../../accounting/evidence.js';
import { compareText, groupBy, topFinder, unique } from '../../collections.js';
import { damagedFiles } from '../copies.js';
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
  const isDamaged = damagedFiles(files);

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
    return withCopies(run, unique(places.map(({ file }) => file)), isDamaged);
  });
}

/** A damaged file is never a mere copy: the line that it lost may have been another session. */
function withCopies(
  run: RunEvidence,
  paths: string[],
  isDamaged: (path: string) => boolean,
): RunEvidence {
  const files = new Set([...run.files, ...paths.filter(isDamaged)]);
  return { ...run, files: [...files], copies: paths.filter((path) => !files.has(path)) };
}

/** The id at the top of each session's line of parents, even if that parent's row is absent. */
function rootsOf(sessions: readonly Session[]): Map<string, string> {
  const parents = new Map(sessions.map(({ id, parentId }) => [id, parentId]));
  const topOf = topFinder((id: string) => parents.get(id));
  const ids = unique([...parents].flat()).filter((id) => id !== undefined);
  return new Map(ids.sort(compareText).map((id) => [id, topOf(id)]));
}

function byStart(a: Session, b: Session): number {
  return (a.startedAt ?? 0) - (b.startedAt ?? 0) || compareText(a.id, b.id);
}
