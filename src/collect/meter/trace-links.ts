/**
 * Finds the runs in a harness's own trace that the metered command began or added to. The log names
 * them, so that an audit of both counts the work once even if the trace has no response ids.
 */
import { statSync } from 'node:fs';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import { InputError } from '../../errors.js';
import { attemptLog } from '../../extractors/attempt-log/index.js';
import type { LogEvent } from '../../extractors/attempt-log/schema.js';
import { FileFinder } from '../../input/discover.js';
import { linkRuns, UNKNOWN_HARNESS } from '../../pipeline/link.js';
import { filesOf, scanPaths, type FileScan } from '../../pipeline/scan-paths.js';
import { fitsIn, responseIdsOf, sizeOf, sizeOfRuns } from '../../unify/work.js';

export interface TraceLinks {
  links: LogEvent[];
  /** How many of the linked runs' new calls the log lacks, going by their response ids. */
  missedCalls: number;
}

/** Called when the command has ended, with the run that the log shows. */
type FindLinks = (logged: RunEvidence) => Promise<TraceLinks>;

/** File times can be this much coarser than the clock. */
const FILE_TIME_STEP_MS = 2000;

/** With `--trace`, the user vouches that whatever changes in these paths is the command's work. */
export async function watchNamedTraces(paths: readonly string[]): Promise<FindLinks> {
  const keyOf = ({ harness, id }: RunEvidence): string => `${harness} ${id}`;
  const start = Date.now();
  const before = new Map((await runsIn(paths)).map((run) => [keyOf(run), sizeOfRuns([run])]));
  return async (logged) => {
    const changed = (await runsIn(paths)).filter((run) => {
      const [earlier, now] = [before.get(keyOf(run)), sizeOfRuns([run])];
      return earlier?.input !== now.input || earlier.output !== now.output;
    });
    const isResumed = (run: RunEvidence): boolean => (before.get(keyOf(run))?.input ?? 0) > 0;
    return linksTo(changed, isResumed, logged, start);
  };
}

/**
 * A harness's usual folder can hold years of sessions, and others may be running in it now. So only
 * the files that changed are read, and a run is linked only on evidence: it shares a response id with
 * the log, or it has no ids, is the only run that was active, and did no more than the log saw.
 */
export async function watchOwnTraces(folders: readonly string[]): Promise<FindLinks> {
  const start = Date.now();
  const isResumed = ({ startedAt = start }: RunEvidence): boolean => startedAt < start;
  return async (logged) => {
    const runs = await runsIn(filesChangedSince(start - FILE_TIME_STEP_MS, folders));
    const ids = responseIdsOf([logged]);
    const proved = runs.filter((run) => run.entries.some((it) => ids.has(it.responseId ?? '')));
    const active = runs.filter((run) => !isResumed(run) || entriesSince(start, run).length > 0);
    const isPlausible = (run: RunEvidence): boolean =>
      active.length === 1 &&
      (logged.recording?.attempts ?? 0) > 0 &&
      responseIdsOf([run]).size === 0 &&
      fitsIn(sizeOf(isResumed(run) ? entriesSince(start, run) : run.entries), sizeOfRuns([logged]));
    const own = proved.length > 0 ? proved : active.filter(isPlausible);
    return linksTo(own, isResumed, logged, start);
  };
}

function linksTo(
  runs: readonly RunEvidence[],
  isResumed: (run: RunEvidence) => boolean,
  logged: RunEvidence,
  start: number,
): TraceLinks {
  const ids = responseIdsOf([logged]);
  const traced = runs.flatMap((run) =>
    entriesSince(start, run).flatMap((it) => it.responseId ?? []),
  );
  const links = runs.map((run): LogEvent => {
    return { record: 'trace', harness: run.harness, id: run.id, resumed: isResumed(run) };
  });
  return { links, missedCalls: new Set(traced.filter((id) => !ids.has(id))).size };
}

function entriesSince(start: number, { entries }: RunEvidence): Entry[] {
  return entries.filter(({ time = 0 }) => time >= start);
}

function filesChangedSince(time: number, folders: readonly string[]): string[] {
  const finder = new FileFinder(() => false);
  try {
    for (const folder of folders) finder.add(folder, false);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  // A database's latest changes are in its write-ahead log.
  const hasChanged = (path: string): boolean =>
    [path, `${path}-wal`].some(
      (it) => (statSync(it, { throwIfNoEntry: false })?.mtimeMs ?? 0) >= time,
    );
  return finder
    .takeNew()
    .map(({ path }) => path)
    .filter(hasChanged);
}

async function runsIn(paths: readonly string[]): Promise<RunEvidence[]> {
  const files = new Map<string, FileScan>();
  for (const path of paths) {
    try {
      const scans = files.has(path) ? [] : (await scanPaths({ paths: [path] })).files;
      for (const file of scans) files.set(file.path, file);
    } catch (error) {
      // A harness often creates its files on its first run.
      if (!(error instanceof InputError)) throw error;
    }
  }
  // An attempt log in the same folder would absorb the very runs that are looked for.
  const traces = [...files.values()].filter((file) => filesOf(attemptLog, [file]).length === 0);
  const { runs } = await linkRuns({ files: traces, passedBy: [] });
  return runs.filter(({ harness }) => harness !== UNKNOWN_HARNESS);
}
