import type { RunEvidence } from '../../accounting/evidence.js';
import { compareText, groupBy, topFinder, unique } from '../../collections.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { distinctReceipts, latestSession, marksOf, separateNamesakes } from './copies.js';
import type { HermesFacts, Session } from './facts.js';
import { receiptRun } from './receipt-run.js';
import { sessionRun } from './session-run.js';

export function link(files: readonly ScannedFile<HermesFacts>[]): RunEvidence[] {
  const settled = settleCopies(files, (file) => ({ file, marks: marksOf(file.facts) }));
  const kept = new Set(settled.kept.map(({ path }) => path));
  const isKept = ({ file }: { file: string }): boolean => kept.has(file);
  const allCopies = separateNamesakes(files.flatMap(({ facts }) => facts.sessions));
  const latest = Array.from(
    groupBy(allCopies.filter(isKept), ({ id }) => id).values(),
    latestSession,
  );
  const roots = rootsOf(latest);
  for (const { id, sharedId } of latest) if (sharedId) roots.set(sharedId, roots.get(id) ?? id);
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
  const harmful = new Set(settled.files.filter((path) => damaged.has(path)));

  const shown = [...receipts, ...sightings].filter(([, places]) => places.some(isKept));
  return unique([...sessions.keys(), ...shown.map(([id]) => id)]).map((id) => {
    const [first, ...rest] = sessions.get(id) ?? [];
    const own = {
      receipts: distinctReceipts(receipts.get(id)?.filter(isKept) ?? []),
      sightings: sightings.get(id)?.filter(isKept) ?? [],
    };
    const run = first
      ? sessionRun({ id, sessions: [first, ...rest], ...own })
      : receiptRun(id, own.receipts, own.sightings);
    const places = [copies.get(id) ?? [], receipts.get(id) ?? [], sightings.get(id) ?? []].flat();
    return withCopies(run, unique(places.map(({ file }) => file)), harmful);
  });
}

/** Unless an intact file holds it, a damaged file counts: its lost line may have been a subagent. */
function withCopies(run: RunEvidence, paths: string[], harmful: ReadonlySet<string>): RunEvidence {
  const files = new Set([...run.files, ...paths.filter((path) => harmful.has(path))]);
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
